#pragma once

#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/isa.h"
#include "lab/selftest/check.h"

/// Each `check_` function runs one kind of kernel on seeded data, and compares it bit for bit with its reference (its
/// twin): the first portable kernel that computes the same thing. Code that several instruction sets share is checked
/// under the first of them, and a reference is not checked against itself.
namespace lowbit {

using IsaList = std::span<const Isa* const>;

std::vector<Check> check_matmuls(IsaList isas, ThreadPool& pool);
std::vector<Check> check_caches(IsaList isas, ThreadPool& pool);
std::vector<Check> check_packed_caches(IsaList isas, ThreadPool& pool);
std::vector<Check> check_rows(IsaList isas, ThreadPool& pool);

}  // namespace lowbit
