#pragma once

#include "base/float16.h"
#include "kernels/generic/bytes.h"
#include "layout/minifloat.h"

/// Decoding 8-bit floats. Every finite value is an f16, or an f16 times 256, so the code builds the two bytes of an f16
/// and widens that.
namespace lowbit {
namespace {

/// One float for each of a tile's kTileRows outputs, such as the weights of one input.
using FloatTile = F32[kTileVectors];

/// Bits 3 to 6 of a HiF8 code select a row of eight values, and bits 0 to 2 a place in it. From place to place the high
/// byte of the f16 grows by 1 in rows 8 to 11, which have two mantissa bits, and by 2 in rows 12 to 15. Rows 0 to 7,
/// the denormals and those with three mantissa bits, look up that growth and the low byte in tables.
namespace hif8 {

/// Per row: `place & kind` is the extra growth in rows 12 to 15, and `place ^ kind` indexes kLows and kClimbs.
constexpr ByteTable kKinds = tabulate([](int row) {
  return row == 0 ? 0 : row < 8 ? 8 : row < 12 ? kNone : kNone | 7;
});

constexpr int half_of(int code) {
  return f32_to_f16(minifloat_value(Element::hif8, code));
}

/// Entries 0 to 7 are for the denormal row, and entries 8 to 15 for all rows with three mantissa bits.
constexpr ByteTable kLows = tabulate([](int code) { return half_of(code); });
constexpr ByteTable kClimbs =
    tabulate([](int code) { return (half_of(code) >> 8) - (half_of(code & 8) >> 8) - code % 8; });
constexpr ByteTable kStarts = tabulate([](int row) { return (half_of(row * 8) >> 8) - row * 8; });

LOWBIT_INLINE void widen(U8 codes, F32* four) {
  const U8 rows = bit_field<4, 3, 0>(codes);
  const U8 places = codes & 7;
  const U8 kinds = look_up(kKinds, rows);
  const U8 high = codes + look_up(kStarts, rows) + (places & kinds) + look_up(kClimbs, places ^ kinds);
  widen_f16(look_up(kLows, places ^ kinds), high, four);
}

}  // namespace hif8

/// Decodes one vector of codes to two FloatTiles, times 2^kExponent. NaN and infinity codes are not handled.
template <Element kElement, int kExponent = 0>
LOWBIT_INLINE void decode_minifloats(const std::byte* from, FloatTile* two) {
  constexpr float kFactor = power_of_two(kExponent + (kElement == Element::e4m3 ? 8 : 0));
  const U8 codes = load<U8>(from);
  F32 four[4];
  if constexpr (kElement == Element::e5m2) widen_f16(U8{}, codes, four);
  if constexpr (kElement == Element::hif8) hif8::widen(codes, four);
  if constexpr (kElement == Element::e4m3) {
    widen_f16(bit_field<1, 0, 7>(codes), (codes & 0x80) | bit_field<6, 1, 0>(codes), four);
  }
  LOWBIT_UNROLL for (int i = 0; i < 4; ++i) two[i / 2][i % 2] = kFactor == 1 ? four[i] : four[i] * kFactor;
}

}  // namespace
}  // namespace lowbit
