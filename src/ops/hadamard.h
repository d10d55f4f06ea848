#pragma once

#include <span>

namespace lowbit {

/// Applies the orthonormal Walsh-Hadamard transform to each block of n values, where n is the largest power of two that
/// divides their count. It spreads outliers and preserves dot products.
void hadamard_rotate(std::span<float> values);

}  // namespace lowbit
