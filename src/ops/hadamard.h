#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace lowbit {

/// Applies the orthonormal Walsh-Hadamard transform, in Sylvester's order, to each `block` values. `block` is a power
/// of two that divides their count. The transform spreads outliers, preserves dot products and is its own inverse.
void hadamard_rotate(std::span<float> values, size_t block);
/// The same, with the largest such block.
void hadamard_rotate(std::span<float> values);

/// An orthogonal map R = H S P of a matrix's inputs: P reorders heads, S flips signs, and H is `hadamard_rotate`.
/// A matrix that is stored as W Rᵀ, which is R applied to each row, gives W x from the input R x.
struct InputRotation {
  size_t block;
  std::vector<float> signs;  ///< [inputs], each +1 or -1.
  /// The inputs are so many heads of one size, and head h of P x is head source_heads[h] of x.
  std::vector<size_t> source_heads{0};

  /// y = R x. Both are [inputs], and not the same memory.
  void apply(const float* x, float* y) const;
  /// x = S H x, which restores a stored row of a table. It is the inverse of R if no heads are reordered.
  void restore_row(float* x) const;
};

}  // namespace lowbit
