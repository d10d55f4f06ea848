#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace lowbit {

/// max |value|, or NaN if any value is NaN. It compares the bits as integers, which keeps the order and vectorizes.
inline float largest_magnitude(const float* values, size_t count) {
  int32_t largest = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & 0x7FFFFFFF);
  return std::bit_cast<float>(largest);
}

}  // namespace lowbit
