#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace lowbit::formats {

inline constexpr float kLargestF16 = 65504;

/// 1 / x, or 0 where that could overflow. So small a scale is 0 in f16 anyway.
inline float inverse_or_zero(float x) {
  return std::abs(x) > 0x1p-100F ? 1 / x : 0;
}

/// N values, cut off at ±limit so that a quantizer's scales stay finite, and their range.
template <size_t N>
class Bounded {
 public:
  Bounded(const float* values, float limit) : values_(values) {
    find_range();
    if (min_ >= -limit && max_ <= limit) return;
    // In this order of arguments even a NaN comes out as a number.
    for (size_t i = 0; i < N; ++i) clipped_[i] = std::min(limit, std::max(-limit, values[i]));
    values_ = clipped_;
    find_range();
  }
  Bounded(const Bounded&) = delete;
  Bounded& operator=(const Bounded&) = delete;

  const float* data() const { return values_; }
  float min() const { return min_; }
  float max() const { return max_; }
  float magnitude() const { return std::max(std::abs(min_), std::abs(max_)); }

  /// The first value of the largest magnitude, with its sign.
  float extreme() const {
    if (max_ != -min_) return std::copysign(magnitude(), max_ + min_);
    if (max_ == 0) return 0;
    return *std::find_if(values_, values_ + N, [this](float value) { return std::abs(value) == max_; });
  }

 private:
  /// Maps a float's bits to an integer of the same order, and back. Compilers vectorize only an integer minimum.
  static int32_t ordered(int32_t bits) { return bits ^ ((bits >> 31) & 0x7FFFFFFF); }

  void find_range() {
    int32_t low = std::numeric_limits<int32_t>::max();
    int32_t high = std::numeric_limits<int32_t>::min();
#pragma GCC unroll 2
    for (size_t i = 0; i < N; ++i) {
      const int32_t key = ordered(std::bit_cast<int32_t>(values_[i]));
      low = std::min(low, key);
      high = std::max(high, key);
    }
    min_ = std::bit_cast<float>(ordered(low));
    max_ = std::bit_cast<float>(ordered(high));
  }

  const float* values_;
  float min_ = 0;
  float max_ = 0;
  float clipped_[N];
};

}  // namespace lowbit::formats
