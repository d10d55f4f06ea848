#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "layout/minifloat.h"

/// Rounding one number to the code of a small type. Whatever is out of range, even a NaN, takes the largest finite
/// magnitude. These run on every activation, so they have no branches, and loops over them vectorize.
namespace lowbit::formats {

/// The bits of min(|value|, limit). Non-negative floats have the same order as their bits.
constexpr int32_t magnitude_bits(float value, float limit) {
  return std::min(std::bit_cast<int32_t>(value) & 0x7FFFFFFF, std::bit_cast<int32_t>(limit));
}

constexpr int32_t sign_mask(float value) {
  return std::bit_cast<int32_t>(value) >> 31;
}

/// round(magnitude / 2^kExponent), ties to even. Floats near kAddend are 2^kExponent apart, so the addition rounds.
template <int kExponent>
constexpr int32_t round_to_multiple(int32_t magnitude) {
  constexpr float kAddend = power_of_two(23 + kExponent);
  return std::bit_cast<int32_t>(std::bit_cast<float>(magnitude) + kAddend) - std::bit_cast<int32_t>(kAddend);
}

/// Rounds to an integer within ±kTop, ties to even.
template <int kTop>
constexpr int32_t round_to_integer(float value) {
  return (round_to_multiple<0>(magnitude_bits(value, kTop)) ^ sign_mask(value)) - sign_mask(value);
}

/// Rounds to the nearest code of the shape, ties to even.
template <const MinifloatShape& kShape>
constexpr uint8_t round_to_minifloat(float value) {
  constexpr int kDropped = 23 - kShape.mantissa_bits;
  constexpr float kLargest = kShape.largest();
  constexpr auto kLeastNormal = std::bit_cast<int32_t>(power_of_two(1 - kShape.bias));
  const int32_t magnitude = magnitude_bits(value, kLargest);
  const int32_t denormal = round_to_multiple<1 - kShape.bias - kShape.mantissa_bits>(magnitude);
  const int32_t rebiased = magnitude - ((127 - kShape.bias) << 23);
  const int32_t normal = (rebiased + (1 << (kDropped - 1)) - 1 + (rebiased >> kDropped & 1)) >> kDropped;
  const int32_t is_denormal = (magnitude - kLeastNormal) >> 31;
  return (denormal & is_denormal) | (normal & ~is_denormal) | (sign_mask(value) & kShape.sign_bit);
}

/// HiF8 has at most three mantissa bits and rounds ties away from zero, so a float's exponent and top four mantissa
/// bits decide its code. kHif8Cells maps those bits to the code, from just below 2^-23 (code 0) to 2^15.
inline constexpr int32_t kFirstHif8Cell = ((127 - 23) << 4) - 1;
inline constexpr auto kHif8Cells = [] {
  std::array<uint8_t, 128> ascending{};
  for (size_t code = 0; code < ascending.size(); ++code) ascending[code] = code;
  std::ranges::sort(ascending, {}, hif8_magnitude);
  std::array<uint8_t, (23 + 15) * 16 + 2> cells{};
  for (size_t cell = 0, rank = 0; cell < cells.size(); ++cell) {
    const auto lowest = std::bit_cast<float>(static_cast<int32_t>(cell + kFirstHif8Cell) << 19);
    if (2 * lowest >= hif8_magnitude(ascending[rank]) + hif8_magnitude(ascending[rank + 1])) ++rank;
    cells[cell] = ascending[rank];
  }
  return cells;
}();

constexpr uint8_t round_to_hif8(float value) {
  const uint8_t code = kHif8Cells[std::max((magnitude_bits(value, 32768) >> 19) - kFirstHif8Cell, 0)];
  // Zero gets no sign bit, since 0x80 is NaN.
  return code | (sign_mask(value) & (code + 0x7F) & 0x80);
}

}  // namespace lowbit::formats
