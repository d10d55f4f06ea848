#pragma once

#include "base/float16.h"
#include "kernels/generic/bytes.h"
#include "layout/minifloat.h"

/// Decoding floats of one byte. Every finite one is an f16, or an f16 times 256, so they go by way of its two bytes.
namespace lowbit {
namespace {

/// The weights of one input.
using FloatTile = F32[kTileVectors];

/// Bits 3 to 6 of a HiF8 code pick a row of eight values. Taken in ascending order, the f16s of a row climb from its
/// first in one of five patterns, which fit two tables for the high byte and one for the low.
namespace hif8 {

/// What turns the last three bits into a place in ascending order: negative exponents count backwards.
constexpr int reversal(int row) {
  return row >= 14 ? 6 : row == 10 || row == 11 ? 4 : 0;
}

/// Rows 0 to 7 are the denormals and the rows with three mantissa bits, which are alone in having low bytes.
constexpr ByteTable kFineIndex = tabulate([](int row) { return row == 0 ? 0 : row < 8 ? 8 : kNone; });
constexpr ByteTable kFineLow{{0, 4, 8, 16, 32, 64, 128, 0, 0, 128, 0, 128, 0, 128, 0, 128}};

/// Rows 12 to 15 have one mantissa bit. The last reaches into f16's denormals.
constexpr ByteTable kCoarseIndex = tabulate([](int row) {
  return reversal(row) | (row == 15 ? 0 : row >= 12 ? 8 : kNone);
});

/// The high byte starts as the code xor its coarse index. That holds the sign, and climbs by one from place to place,
/// which is right for rows 8 to 11, with two mantissa bits. These are what the other rows add to that.
constexpr ByteTable kFineHigh = tabulate([](int i) { return (i < 8 ? i / 7 : i % 8 / 2) - i % 8; });
constexpr ByteTable kCoarseHigh = tabulate([](int i) { return i < 8 ? larger(i - 2, 0) : i % 8; });

constexpr ByteTable kFirstHigh = tabulate([](int row) {
  const int first = row * 8 + reversal(row);
  return (f32_to_f16(hif8_magnitude(first)) >> 8) - (first ^ kCoarseIndex.entries[row]);
});

LOWBIT_INLINE void widen(U8 codes, F32* four) {
  const U8 rows = bit_field<4, 3, 0>(codes);
  const U8 places = codes & 7;
  const U8 coarse = look_up(kCoarseIndex, rows);
  const U8 fine = look_up(kFineIndex, rows) ^ places;
  const U8 climb = look_up(kFineHigh, fine) + look_up(kCoarseHigh, coarse ^ places);
  widen_f16(look_up(kFineLow, fine), (codes ^ coarse) + look_up(kFirstHigh, rows) + climb, four);
}

}  // namespace hif8

/// One vector of codes is two FloatTiles. They come out times 2^kExponent. Codes that are not finite give numbers.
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
