#pragma once

#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "formats/format.h"

namespace lowbit {

/// A tensor as it lies in a mapped file, row after row.
struct Tensor {
  std::string name;
  std::string type_name;           ///< As the container spells it, such as "IQ2_XXS" or "BF16".
  const Format* format = nullptr;  ///< Null for a type that we lack.
  std::vector<size_t> shape;       ///< Outermost first, so a matrix is {outputs, inputs} in every container.
  std::span<const std::byte> bytes;
  /// Set if `bytes` hold the rows in some other arrangement. It then writes one row, in `format`.
  std::function<void(size_t row, std::byte* blocks)> gather_row{};

  /// A matrix, or the matrices of some experts: [experts, outputs, inputs].
  bool holds_matrices() const { return shape.size() == 2 || shape.size() == 3; }
  size_t values() const { return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()); }
  /// Of all those matrices.
  size_t rows() const { return shape.size() == 3 ? shape[0] * shape[1] : shape[0]; }
};

}  // namespace lowbit
