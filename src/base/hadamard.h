#pragma once

#include <cstddef>
#include <span>

namespace lowbit {

/// Applies the orthonormal Walsh-Hadamard transform, in Sylvester's order, to each `block` values. `block` is a power
/// of two that divides their count. The transform spreads outliers, preserves dot products and is its own inverse.
void hadamard_rotate(std::span<float> values, size_t block);
/// The same, with the largest such block.
void hadamard_rotate(std::span<float> values);

}  // namespace lowbit
