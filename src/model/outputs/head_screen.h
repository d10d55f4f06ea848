#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "ops/packed_matrix.h"

// Head screening computes all logits with a low-precision copy of the output head, and then the top ones exactly.
namespace lowbit {

/// The number of logits that are recomputed exactly.
size_t rescored_rows(size_t vocabulary);

/// An Error unless the copy's rows take fewer bytes than the head's.
void check_coarser(const PackedMatrix& copy, const PackedMatrix& head);

/// Quantizes the head into `tiles`, a writable pointer to `copy.tiles`.
void quantize_head_copy(const PackedMatrix& head, const PackedMatrix& copy, std::byte* tiles, ThreadPool& pool);

}  // namespace lowbit
