#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/rounding.h"
#include "kernels/isa.h"
#include "ops/demand.h"
#include "ops/packed_matrix.h"

namespace lowbit {

/// The tile layout that an instruction set's kernels use for an encoding.
Layout layout_for(const Isa& isa, const Encoding& encoding);

/// How activations are quantized before a matmul.
struct InputFormat {
  // NOLINTBEGIN(google-explicit-constructor): either member alone defines a format.
  InputFormat(Activations by_kernel = Activations::f32) : activations(by_kernel) {}
  InputFormat(const Rounding& through) : rounding(through) {}
  // NOLINTEND(google-explicit-constructor)

  Activations activations = Activations::f32;  ///< The type that the kernel reads.
  Rounding rounding{};                         ///< If it has a format, activations are first rounded to it.
  /// Before any rounding, activations are multiplied by the weights' channel scales, and then rotated as their format
  /// is.
  ChannelScales channel_scales{};
  bool rotates = false;

  friend bool operator==(const InputFormat&, const InputFormat&) = default;
};

/// Such as "int8/group" or "hif4".
std::string to_string(const InputFormat& input);

struct LowRankBranch;

/// What follows a matrix product: y = (W x) * scale + U (V x) + bias.
struct Epilogue {
  float scale = 1;
  std::vector<float> bias{};                      ///< May be empty.
  std::shared_ptr<const LowRankBranch> branch{};  ///< May be null.
};

/// Packed weights, [outputs, inputs], bound to the kernels that can multiply them.
class Linear {
 public:
  Linear() = default;
  /// Uses integer kernels if both weights and activations lower to integers, and float kernels otherwise.
  /// Activations::grouped becomes f32 for float weights, and per-token int8 for weights with one scale per row.
  Linear(const PackedMatrix& weights, Epilogue epilogue, const Isa& isa, const InputFormat& input);

  /// See PackedMatrix::rotation. A low-rank branch reads the rotated input too.
  void set_rotation(std::shared_ptr<const InputRotation> rotation) { weights_.rotation = std::move(rotation); }

  const PackedMatrix& weights() const { return weights_; }
  const Epilogue& epilogue() const { return epilogue_; }
  const InputFormat& input() const { return input_; }
  bool multiplies_integers() const { return input_.activations != Activations::f32; }
  Demand demand(size_t tokens) const;
  /// The default kernel for this batch size, by the kernel table's `min_tokens`.
  const MatmulKernel& kernel_for(size_t tokens) const;
  /// A bit-identical kernel for the matrix unit, or null.
  const MatmulKernel* matrix_kernel_for(size_t tokens) const;
  /// The kernels of Isa::rivals that give bit-identical results.
  std::span<const MatmulKernel* const> rivals() const { return rivals_; }

 private:
  PackedMatrix weights_;
  Epilogue epilogue_;
  InputFormat input_;
  std::vector<const MatmulKernel*> kernels_;
  std::vector<const MatmulKernel*> matrix_kernels_;
  std::vector<const MatmulKernel*> rivals_;
};

/// SVDQuant's low-rank branch: V is [rank, inputs] and U is [outputs, rank]. Both take unquantized f32 activations.
struct LowRankBranch {
  Linear v;
  Linear u;
};

}  // namespace lowbit
