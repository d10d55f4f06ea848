#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>

#include "base/error.h"
#include "formats/magnitude.h"

namespace lowbit::capi {

/// Returns the largest magnitude. A NaN or an infinity is an Error that gives its row and column.
inline float largest_of_finite(std::span<const float> values, size_t columns, std::string_view name) {
  const float largest = largest_magnitude(values.data(), values.size());
  if (std::isfinite(largest)) return largest;
  const auto at = static_cast<size_t>(std::ranges::find_if(values, [](float value) { return !std::isfinite(value); }) -
                                      values.begin());
  fail("there is a NaN or an infinity in {}, at row {} and column {}", name, at / columns, at % columns);
}

}  // namespace lowbit::capi
