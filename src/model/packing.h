#pragma once

#include <cstddef>
#include <span>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "io/checkpoint.h"
#include "ops/packed_matrix.h"

namespace lowbit {

/// The rows of a checkpoint's tensor that make up one matrix.
struct SourceRows {
  const Tensor* tensor;
  size_t first;
  size_t count;
  /// If not 0, rows come in heads of this size whose RoPE pairs are neighbours. Ours are half a head apart.
  size_t interleaved_head = 0;

  /// The tensor's row for our row `row`.
  size_t index(size_t row) const;
  std::span<const std::byte> bytes(size_t row) const;
};

struct PackJob {
  SourceRows source;
  PackedMatrix matrix;
  std::byte* tiles;
};

/// Packs a few rows at a time, quantizing them if the matrix has another format than its source, and lets go of the
/// checkpoint's pages as it passes them.
void pack_matrices(std::span<const PackJob> jobs, const Checkpoint& checkpoint, ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit
