#pragma once

#include <cstddef>
#include <optional>

#include "base/memory.h"
#include "ops/linear.h"
#include "ops/matrix.h"

/// The two stages of a matmul, preparing activations and running the kernel. Threads can split either one.
namespace lowbit {

/// Activations in the form that a kernel takes.
struct KernelInput {
  const MatmulKernel* kernel = nullptr;
  Activations activations = Activations::f32;
  Matrix x;
  const std::byte* prepared = nullptr;
  MemoryAccess access{};

  /// A range of the tokens. It must start on a boundary of the kernel's token blocks, and end on one or with `x`.
  KernelInput token_range(size_t first, size_t count) const;
};

/// Makes a KernelInput, and owns its memory.
class InputPreparer {
 public:
  /// What this returns is ready once every block has been through `prepare`.
  KernelInput start(const InputFormat& format, const MatmulKernel& kernel, const Matrix& x);
  /// The number of token blocks to prepare; 0 if the kernel takes x as it is.
  size_t blocks() const;
  /// Threads may prepare different blocks at once.
  void prepare(size_t block) const;

  bool reads(const Matrix& x) const { return x.data == source_.data && x.rows == source_.rows; }
  /// Reuses the prepared input for another format and kernel. Returns nothing if they would prepare it differently.
  std::optional<KernelInput> share_with(const InputFormat& format, const MatmulKernel& kernel) const;

 private:
  /// Scales, rotates and rounds a token, as far as the format asks, into the kernel's x.
  void change_row(size_t row) const;

  InputFormat format_;
  Matrix source_;
  Matrix scales_;
  KernelInput input_;
  struct {
    Buffer changed, scales, prepared;
  } memory_;
};

/// Runs kernels on one thread.
class KernelCaller {
 public:
  explicit KernelCaller(const RowKernels& rows) : rows_(&rows) {}

  /// y = (W x) * scale, where y is [tokens, outputs from `first_output` on]. `first_output` must start a strip.
  void multiply(const PackedMatrix& weights, float scale, const KernelInput& input, size_t first_output,
                const Matrix& y);

 private:
  /// Runs a product on tiles with a codebook or a trellis, expanding a few strips at a time so that they stay in the
  /// CPU's cache.
  void multiply_expanded(const Layout& layout, const MatmulKernel& kernel, const MatmulArgs& product);

  const RowKernels* rows_;
  Buffer scratch_{kMatmulScratchBytes};
  Buffer row_scales_;
  Buffer expanded_;
};

}  // namespace lowbit
