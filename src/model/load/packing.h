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
  /// If not 0, rows come in heads of this size whose RoPE pairs are neighbours. Ours are half a head apart.
  size_t interleaved_head = 0;
  /// How to read them as trits, if they are.
  std::optional<TernaryRows> ternary{};

  const Format& format() const;
  size_t inputs() const { return tensor->shape.back(); }
  /// These and any that are stacked with them, in the tensor's order.
  SourceRows whole_tensor() const;
  /// The tensor's row for our row `row`.
  size_t index(size_t row) const;
  /// A row in `format()`: where it lies in the file, or in `scratch`.
  const std::byte* read(size_t row, std::vector<std::byte>& scratch) const;
  /// The part of the file that some rows come from.
  std::span<const std::byte> bytes_under(size_t begin, size_t end) const;
};

struct PackJob {
  SourceRows source;
  PackedMatrix matrix;
  std::byte* tiles;
  /// Where the source is only a piece of the rows that share a scale: the largest magnitude in all of them.
  std::optional<float> largest{};
};

/// Whether rows must all be read before any can be quantized.
bool needs_largest_weight(const SourceRows& rows, const PackedMatrix& matrix);
float largest_weight(const SourceRows& rows, const Checkpoint& checkpoint, ThreadPool& pool);

[[noreturn]] void fail_not_finite(const SourceRows& rows, size_t row);

/// Packs a few rows at a time, quantizing them if the matrix has another format than its source, and lets go of the
/// checkpoint's pages as it passes them.
void pack_matrices(std::span<const PackJob> jobs, const Checkpoint& checkpoint, ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit
