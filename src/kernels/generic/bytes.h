#pragma once

#include "kernels/generic/lanes.h"

/// Moving bits and bytes within a vector.
namespace lowbit {
namespace {

/// `kBits` bits of every byte, moved from bit `kFrom` to bit `kTo`.
template <int kBits, int kFrom, int kTo>
LOWBIT_INLINE U8 bit_field(U8 bytes) {
  if constexpr (kBits == 8) return bytes;
  return as<U8>(as<U32>(shift_bits_down<kFrom - kTo>(bytes)) & ((((1U << kBits) - 1) << kTo) * 0x01010101U));
}

/// A shuffle index that gives a zero byte.
constexpr uint32_t kNone = 0x80;

/// Rearranges the four bytes of every lane.
template <uint32_t k0, uint32_t k1, uint32_t k2, uint32_t k3>
LOWBIT_INLINE U8 pick_bytes(U8 quads) {
  const U32 lane_starts = as<U32>(lane_numbers() & 3) * 0x04040404U;
  return shuffle(quads, as<U8>(lane_starts + (k0 | k1 << 8 | k2 << 16 | k3 << 24)));
}

/// The signed byte `index` of each lane, as a float.
LOWBIT_INLINE F32 byte_to_float(U8 quads, int index) {
  return to_float(as<I32>(as<U32>(quads) << (24 - 8 * index)) >> 24);
}

struct ByteTable {
  uint8_t entries[16];
};

template <class Entry>
constexpr ByteTable tabulate(const Entry& entry) {
  ByteTable table{};
  for (int index = 0; index < 16; ++index) table.entries[index] = static_cast<uint8_t>(entry(index));
  return table;
}

LOWBIT_INLINE U8 look_up(const ByteTable& table, U8 indices) {
  return shuffle(load_repeated(table.entries), indices);
}

}  // namespace
}  // namespace lowbit
