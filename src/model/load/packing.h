#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "io/checkpoint.h"
#include "io/ternary_rows.h"
#include "ops/packed_matrix.h"

namespace lowbit {

/// The rows of a checkpoint's tensor that make up one matrix.
struct SourceRows {
  const Tensor* tensor;
  size_t first;
  size_t count;
  /// If not 0, the head size, and RoPE pairs are adjacent rows in the tensor. lowbit keeps them half a head apart.
  size_t interleaved_head = 0;
  /// Set if the rows are to be read as ternary weights.
  std::optional<TernaryRows> ternary{};

  const Format& format() const;
  size_t inputs() const { return tensor->shape.back(); }
  /// All rows of the tensor, including matrices fused with this one. For an expert, only its own rows.
  SourceRows whole_tensor() const;
  /// The tensor's row for our row `row`.
  size_t index(size_t row) const;
  /// Returns a row in `format()`. It points into the file or into `scratch`.
  const std::byte* read(size_t row, std::vector<std::byte>& scratch) const;
  /// The bytes of the file that hold rows [begin, end).
  std::span<const std::byte> bytes_under(size_t begin, size_t end) const;
};

struct PackJob {
  SourceRows source;
  PackedMatrix matrix;
  std::byte* tiles;
  /// The largest magnitude in the whole tensor, for a per-tensor scale when `source` is only a piece of it.
  std::optional<float> largest{};
};

/// Whether quantizing needs a per-tensor scale, and so a first pass over all rows.
bool needs_largest_weight(const SourceRows& rows, const PackedMatrix& matrix);
float largest_weight(const SourceRows& rows, const Checkpoint& checkpoint, ThreadPool& pool);

[[noreturn]] void fail_not_finite(const SourceRows& rows, size_t row);

/// Packs the matrices in batches of rows, quantizing those whose format differs from their source's. It releases the
/// checkpoint's pages as it goes.
void pack_matrices(std::span<const PackJob> jobs, const Checkpoint& checkpoint, ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit
