#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "layout/encoding.h"

/// Decoding 8-bit and smaller floats (minifloats). formats/minifloat_rounding.h encodes them.
namespace lowbit {

/// 2^exponent, for -149 <= exponent <= 127.
constexpr float power_of_two(int exponent) {
  return std::bit_cast<float>(exponent >= -126 ? (exponent + 127) << 23 : 1 << (exponent + 149));
}

/// A sign, an exponent and a mantissa, with denormals.
struct MinifloatShape {
  int mantissa_bits;
  int bias;
  uint8_t largest_code;  ///< The code of the largest finite magnitude.
  uint8_t sign_bit;

  constexpr float magnitude(int code) const {
    const int exponent = code >> mantissa_bits;
    const int mantissa = (code & ((1 << mantissa_bits) - 1)) + (exponent != 0 ? 1 << mantissa_bits : 0);
    return static_cast<float>(mantissa) * power_of_two((exponent != 0 ? exponent : 1) - bias - mantissa_bits);
  }
  constexpr float largest() const { return magnitude(largest_code); }
};

inline constexpr MinifloatShape kE2M1Shape{.mantissa_bits = 1, .bias = 1, .largest_code = 7, .sign_bit = 8};
inline constexpr MinifloatShape kE4M3Shape{.mantissa_bits = 3, .bias = 7, .largest_code = 0x7E, .sign_bit = 0x80};
inline constexpr MinifloatShape kE5M2Shape{.mantissa_bits = 2, .bias = 15, .largest_code = 0x7B, .sign_bit = 0x80};

/// The magnitude of a 7-bit HiF8 code. A prefix gives the number of exponent bits, which are a sign and then a
/// magnitude without its leading one. The remaining bits are mantissa, so values near 1 are the most precise.
constexpr float hif8_magnitude(int code) {
  if (code < 8) return code == 0 ? 0 : power_of_two(code - 23);
  const int exponent_bits = code >= 0x60 ? 4 : code >= 0x40 ? 3 : code >= 0x20 ? 2 : code >= 0x10 ? 1 : 0;
  const int mantissa_bits = exponent_bits <= 2 ? 3 : 5 - exponent_bits;
  const int field = code >> mantissa_bits & ((1 << exponent_bits) - 1);
  const int leading_one = 1 << exponent_bits >> 1;
  const int exponent = (field & leading_one) != 0 ? -field : field + leading_one;
  const int mantissa = (code & ((1 << mantissa_bits) - 1)) + (1 << mantissa_bits);
  return static_cast<float>(mantissa) * power_of_two(exponent - mantissa_bits);
}

/// Maps a HiF8 code in tile order, which is faster to decode, to the standard code. In tile order each row of eight
/// codes ascends in value, whereas HiF8 counts negative exponents backwards. Zero, 2^-15 and 1.5 * 2^-15 also change
/// places, so that the last row is evenly spaced as f16 bits.
constexpr uint8_t hif8_code(uint8_t in_tile) {
  const int low = in_tile & 0x7F;
  const int reversal = low >= 0x70 ? 6 : low >> 4 == 5 ? 4 : 0;
  return (in_tile & 0x80) | (low == 0x78 ? 0 : low == 0x79 ? 0x7E : low == 0 ? 0x7F : low ^ reversal);
}

/// The value of a minifloat code as a Group or a tile stores it.
constexpr float minifloat_value(Element element, uint8_t code) {
  using Limits = std::numeric_limits<float>;
  if (element == Element::hif8) code = hif8_code(code);
  const int low = code & 0x7F;
  float magnitude = Limits::quiet_NaN();
  if (element == Element::hif8) {
    if (code != 0x80) magnitude = low == 0x6F ? Limits::infinity() : hif8_magnitude(low);
  } else {
    const MinifloatShape& shape = element == Element::e4m3 ? kE4M3Shape : kE5M2Shape;
    if (low <= shape.largest_code) magnitude = shape.magnitude(low);
    if (element == Element::e5m2 && low == 0x7C) magnitude = Limits::infinity();
  }
  return code >= 0x80 ? -magnitude : magnitude;
}

/// The scales of MX and of HiF4 have no sign and no zero. Their last code is NaN.
constexpr float e8m0_value(uint8_t code) {
  return code == 0xFF ? std::numeric_limits<float>::quiet_NaN() : power_of_two(code - 127);
}

constexpr float e6m2_value(uint8_t code) {
  return code == 0xFF ? std::numeric_limits<float>::quiet_NaN() : std::bit_cast<float>((code + (127 - 48) * 4) << 21);
}

}  // namespace lowbit
