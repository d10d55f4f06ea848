#pragma once

#include <cstddef>
#include <vector>

namespace lowbit {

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
