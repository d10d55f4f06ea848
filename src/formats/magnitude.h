#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace lowbit {

/// NaN if any value is. Magnitudes are in the order of their bits, and compilers vectorize a maximum only of integers.
inline float largest_magnitude(const float* values, size_t count) {
  int32_t largest = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & 0x7FFFFFFF);
  return std::bit_cast<float>(largest);
}

}  // namespace lowbit
