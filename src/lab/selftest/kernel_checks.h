#pragma once

#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/isa.h"
#include "lab/selftest/check.h"

/// Each of these runs one kind of kernel on seeded data, and holds it to the bits of its twin: the first portable
/// kernel that computes the same thing. Code that several instruction sets share is checked under the first of them,
/// and a twin is not checked against itself.
namespace lowbit {

using IsaList = std::span<const Isa* const>;

std::vector<Check> check_matmuls(IsaList isas, ThreadPool& pool);
std::vector<Check> check_caches(IsaList isas, ThreadPool& pool);
std::vector<Check> check_packed_caches(IsaList isas, ThreadPool& pool);
std::vector<Check> check_rows(IsaList isas, ThreadPool& pool);

}  // namespace lowbit
