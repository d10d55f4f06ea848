#pragma once

#include <span>

namespace lowbit {

/// Spreads outliers, and keeps the products of vectors that it turns alike. It is the orthonormal Walsh-Hadamard
/// transform of each block of n values, where n is the largest power of two that divides their count.
void hadamard_rotate(std::span<float> values);

}  // namespace lowbit
