#pragma once

#include <cstddef>
#include <functional>

#include "ops/matrix.h"

namespace lowbit {

/// The places in a layer where activations may be rounded.
enum class Site {
  attention_input,  ///< Of the query, key and value projections.
  keys,             ///< After RoPE and before any rotation, with the heads side by side.
  values,
  output_input,  ///< Of attention's output projection.
  ffn_input,     ///< Of gate and up.
  down_input,
};

inline constexpr size_t kSiteCount = 6;

/// Is shown a batch's activations before they are rounded, on the thread that called `step`. Past the last layer's
/// values, only the rows that want logits are left.
using Observer = std::function<void(size_t layer, Site site, const Matrix& rows)>;

}  // namespace lowbit
