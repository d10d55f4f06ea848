#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "ops/packed_matrix.h"

// Screening reads a coarse copy of the output head for every token, and the head itself only for the best rows.
namespace lowbit {

/// How many rows those are.
size_t rescored_rows(size_t vocabulary);

/// An Error unless the copy's rows take fewer bytes than the head's.
void check_coarser(const PackedMatrix& copy, const PackedMatrix& head);

/// Rounds the head into `tiles`, the writable memory that `copy` views.
void copy_coarsely(const PackedMatrix& head, const PackedMatrix& copy, std::byte* tiles, ThreadPool& pool);

}  // namespace lowbit
