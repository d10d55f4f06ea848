#pragma once

#include <cstddef>
#include <cstdint>

namespace lowbit {

/// A trellis code gives a weight `bits` bits, and chooses among twice as many levels as those could name. The codes
/// before it decide which half is on offer, so an encoder that looks ahead rounds with about a third less squared
/// error.
///
/// A stored code s[i] has 2 or 4 low bits, and at 3 or 5 bits a high one. With low codes of 0 before the row's start:
///
///     index   = low[i] ^ low[i - lag] ^ low[i - 4 lag], below the high bit
///     integer = levels[index], or its complement ~levels[index] if low[i - 2 lag] has its top bit
///
/// `lag` is the number of low codes in a 32-bit word, so a kernel does those XORs on whole words. The top bits of the
/// low codes drive Ungerboeck's code of 16 states, and a row is `lag` such trellises, interleaved.
struct Trellis {
  int bits = 0;  ///< 0 in an encoding that has no trellis.
  int8_t levels[32]{};
  float deviation = 0;  ///< The standard deviation of the normal distribution that the levels fit best.

  constexpr int low_bits() const { return bits & ~1; }
  constexpr int top_low_bit() const { return 1 << (low_bits() - 1); }
  constexpr size_t lag() const { return 32 / low_bits(); }
};

/// `upper` has the levels from 0 up, and their complements are the rest. Every other level of that sorted list goes in
/// the table, and the top low bit of an index says which of every two of those it is.
template <size_t kCount>
constexpr Trellis trellis_of(const int8_t (&upper)[kCount], float deviation) {
  Trellis trellis{.deviation = deviation};
  while (size_t{1} << trellis.bits < kCount) ++trellis.bits;
  const size_t top = trellis.top_low_bit();
  for (size_t rank = 0; rank < kCount; ++rank) {
    const size_t index = rank / 2 % top + rank % 2 * top + rank / 2 / top * 2 * top;
    trellis.levels[index] =
        static_cast<int8_t>(2 * rank < kCount ? ~upper[kCount - 1 - 2 * rank] : upper[2 * rank - kCount]);
  }
  return trellis;
}

/// The levels came from a search for the least squared error on normal values. They are at most ±32, or ±64 at 5 bits,
/// so that several products fit the 16-bit sums of AVX2 and NEON.
namespace trellises {
inline constexpr Trellis k2 = trellis_of({3, 10, 18, 31}, 17.0F);
inline constexpr Trellis k3 = trellis_of({1, 3, 6, 9, 12, 16, 22, 31}, 12.6F);
inline constexpr Trellis k4 = trellis_of({0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 14, 16, 19, 23, 29}, 9.6F);
inline constexpr Trellis k5 = trellis_of({0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                          16, 17, 19, 20, 22, 24, 26, 28, 30, 32, 35, 38, 42, 47, 53, 63},
                                         17.7F);
}  // namespace trellises

/// The integers of a row's `count` codes. `count` is a multiple of 32.
void decode_trellis(const Trellis& trellis, const uint8_t* codes, size_t count, int8_t* integers);

/// The codes that give these indices.
void encode_trellis(const Trellis& trellis, const uint8_t* indices, size_t count, uint8_t* codes);

}  // namespace lowbit
