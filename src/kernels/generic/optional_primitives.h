#pragma once

#include LOWBIT_PRIMITIVES

/// Default implementations in terms of the required primitives. They are templates so that an instruction set's own
/// overload wins.
namespace lowbit {
namespace {

/// The sums in a Partial, as 16-bit halves or 32-bit lanes according to kDot. `Partial{sums}` converts back.
template <class Sums>
LOWBIT_INLINE Sums sums_of(Sums partial) {
  return partial;
}

/// Per lane, the sum of its two signed halves.
template <class Halves>
LOWBIT_INLINE I32 add_pairs(Halves halves) {
  return dot_pairs(as<U16>(halves), U16{} + 1);
}

/// `sums` plus dot_pairs(a, b).
template <class Sums>
LOWBIT_INLINE Sums add_dot_pairs(Sums sums, U16 a, U16 b) {
  return sums + dot_pairs(a, b);
}

/// Returns `words` unchanged. An instruction set's overload forces them into a register at this point, where the
/// compiler would otherwise delay computing them and spill.
template <class Words>
LOWBIT_INLINE U32 pinned(Words words) {
  return words;
}

/// Shifts each byte right by kBy bits, or left if kBy is negative. The bits shifted in may come from the next byte.
template <int kBy, class Bytes>
LOWBIT_INLINE U8 shift_bits_down(Bytes bytes) {
  if constexpr (kBy >= 0) {
    return as<U8>(as<U32>(bytes) >> kBy);
  } else {
    return as<U8>(as<U32>(bytes) << -kBy);
  }
}

/// `repeated`, whose bytes are all the same, with zeros where `bytes` has its top bit.
template <class Bytes>
LOWBIT_INLINE U8 unless_top_bit(U8 repeated, Bytes bytes) {
  return repeated & as<U8>(bytes < 0x80);
}

/// The population count of each byte.
template <class Bytes>
LOWBIT_INLINE U8 count_bits(Bytes bytes) {
  constexpr uint8_t kBitsInNibble[] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  const U8 table = load_repeated(kBitsInNibble);
  return shuffle(table, bytes & 15) + shuffle(table, shift_bits_down<4>(bytes) & 15);
}

}  // namespace
}  // namespace lowbit
