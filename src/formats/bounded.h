#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "formats/magnitude.h"

namespace lowbit::formats {

inline constexpr float kLargestF16 = 65504;

/// 1 / x, or 0 if that could overflow. A scale that small is 0 in f16 anyway.
inline float inverse_or_zero(float x) {
  return std::abs(x) > 0x1p-100F ? 1 / x : 0;
}

/// N values, clamped to ±limit so that a quantizer's scales stay finite.
template <size_t N>
class Bounded {
 public:
  Bounded(const float* values, float limit) : values_(values), magnitude_(largest_magnitude(values, N)) {
    if (magnitude_ <= limit) return;
    // In this order of arguments even a NaN comes out as a number.
    for (size_t i = 0; i < N; ++i) clipped_[i] = std::min(limit, std::max(-limit, values[i]));
    values_ = clipped_;
    magnitude_ = limit;
  }
  Bounded(const Bounded&) = delete;
  Bounded& operator=(const Bounded&) = delete;

  const float* data() const { return values_; }
  float magnitude() const { return magnitude_; }

  /// The first value of the largest magnitude, with its sign.
  float extreme() const {
    if (magnitude_ == 0) return 0;
    const int highs = count(magnitude_);
    const int lows = count(-magnitude_);
    if (highs * lows == 0) return std::copysign(magnitude_, static_cast<float>(highs - lows));
    return *std::find_if(values_, values_ + N, [this](float value) { return std::abs(value) == magnitude_; });
  }

 private:
  int count(float value) const {
    int found = 0;
    for (size_t i = 0; i < N; ++i) found += values_[i] == value ? 1 : 0;
    return found;
  }

  const float* values_;
  float magnitude_;
  float clipped_[N];
};

}  // namespace lowbit::formats
