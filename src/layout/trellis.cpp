#include "layout/trellis.h"

namespace lowbit {
namespace {

/// The code that holds weight i's high bit. At 3 bits the quads of a run's two halves take turns, so that one shift
/// puts the high bits beside the low ones.
size_t holder_of_high_bit(const Trellis& trellis, size_t i) {
  if (trellis.bits != 3) return i;
  const size_t quad = i / 4 % 8;
  return i + 4 * (quad % 4 * 2 + quad / 4) - 4 * quad;
}

int code_before(const Trellis& trellis, const uint8_t* codes, size_t i, size_t lags) {
  return i < lags * trellis.lag() ? 0 : codes[i - lags * trellis.lag()];
}

/// Turns a low code into the low bits of an index, and back.
int mix_low_bits(const Trellis& trellis, const uint8_t* codes, size_t i, int low) {
  return (low ^ code_before(trellis, codes, i, 1) ^ code_before(trellis, codes, i, 4)) &
         (2 * trellis.top_low_bit() - 1);
}

}  // namespace

void decode_trellis(const Trellis& trellis, const uint8_t* codes, size_t count, int8_t* integers) {
  const int top = trellis.top_low_bit();
  for (size_t i = 0; i < count; ++i) {
    const int index = mix_low_bits(trellis, codes, i, codes[i]) | (codes[holder_of_high_bit(trellis, i)] & 2 * top);
    const bool flips = (code_before(trellis, codes, i, 2) & top) != 0;
    integers[i] = static_cast<int8_t>(trellis.levels[index] ^ -static_cast<int>(flips));
  }
}

void encode_trellis(const Trellis& trellis, const uint8_t* indices, size_t count, uint8_t* codes) {
  for (size_t i = 0; i < count; ++i) codes[i] = static_cast<uint8_t>(mix_low_bits(trellis, codes, i, indices[i]));
  for (size_t i = 0; i < count; ++i) codes[holder_of_high_bit(trellis, i)] |= indices[i] & 2 * trellis.top_low_bit();
}

}  // namespace lowbit
