#pragma once

#include <cstdint>

#include "kernels/generic/caching.h"
#include "kernels/generic/unpack.h"

/// Turning the codes of a trellis (see layout/trellis.h) into integers.
namespace lowbit {
namespace {

/// One tile of a trellis encoding, with the tile before it.
template <const Encoding& kEncoding>
class TrellisTile {
 public:
  static constexpr size_t kBytes = PackedTile<kEncoding>::kBytes;
  static constexpr int kRuns = kEncoding.group / kRun;

  /// The tile at byte `at` of a strip.
  LOWBIT_INLINE TrellisTile(const std::byte* strip, size_t at)
      : bytes_(strip + at), previous_(at == 0 ? kZeros : bytes_ - kBytes) {}

  /// One quad of each row, as codes of `kEncoding.expands_to`.
  template <int kRunIndex, int kQuadIndex>
  LOWBIT_INLINE U8 expand(int v) const {
    constexpr QuadPlace kPlace = low_place(kEncoding.codes, kQuadIndex);
    constexpr int kWord = kRunIndex * kWordsInRun + kPlace.word;
    const U8 mixed = low_word<kWord>(v) ^ low_word<kWord - 1>(v) ^ low_word<kWord - 4>(v);
    const U8 flips = low_word<kWord - 2>(v);
    if constexpr (kTrellis.low_bits() == 2) {
      return expand_narrow<kRunIndex, kPlace.word, kPlace.shift>(mixed, flips, v);
    } else {
      const U8 low = bit_field<4, kPlace.shift, 0>(mixed);
      U8 complement = look_up(kComplements, low);
      if constexpr (kTrellis.bits == 5) {
        // A set top bit makes the look-up give 0.
        complement ^= look_up(kHighBitChanges, low | bit_field<1, kQuadIndex, 7>(high_word<kRunIndex>(v)));
      }
      return complement ^ unless_top_bit(U8{} + kAllBits, shift_bits_down<kPlace.shift - 4>(flips));
    }
  }

  /// Stops the compiler from keeping words that it has loaded for later quads, for which it has too few registers.
  LOWBIT_INLINE void forget_loads() {
    if constexpr (kVectorRegisters <= 16) asm volatile("" : "+r"(bytes_), "+r"(previous_));
  }

 private:
  static constexpr Trellis kTrellis = kEncoding.trellis;
  static constexpr int kWordsInRun = kTrellis.low_bits();
  static constexpr int kZero = kEncoding.expands_to->codes.zero;
  /// XOR with this complements an integer that has had kZero added.
  static constexpr uint8_t kAllBits = 2 * kZero - 1;
  alignas(kVectorBytes) static constexpr std::byte kZeros[kBytes]{};

  /// By the low bits of an index, with any high bit set.
  static constexpr ByteTable kComplements =
      tabulate([](int low) { return ~kTrellis.levels[low + kTrellis.bits % 2 * 16] + kZero; });
  static constexpr ByteTable kHighBitChanges =
      tabulate([](int low) { return (kTrellis.levels[low] + kZero) ^ (kTrellis.levels[low + 16] + kZero); });
  /// At 2 and 3 bits, by the index with bit 3 set for the complement.
  static constexpr ByteTable kNarrowCodes =
      tabulate([](int bits) { return (kTrellis.levels[bits % (1 << kTrellis.bits)] ^ -(bits / 8)) + kZero; });

  /// Negative words are in the previous tile.
  template <int kWord>
  LOWBIT_INLINE U8 low_word(int v) const {
    constexpr int kOwn = kWord < 0 ? kWord + kRuns * kWordsInRun : kWord;
    return word_at(kWord < 0 ? previous_ : bytes_, kOwn / kWordsInRun, kOwn % kWordsInRun, v);
  }

  template <int kRunIndex>
  LOWBIT_INLINE U8 high_word(int v) const {
    return word_at(bytes_, kRunIndex, kWordsInRun, v);
  }

  LOWBIT_INLINE static U8 word_at(const std::byte* tile, int run, int word, int v) {
    return load<U8>(tile + run * PackedTile<kEncoding>::kRunBytes + (word * kTileVectors + v) * kVectorBytes);
  }

  /// Two words of 2-bit fields become two words of nibbles, by one exchange that four quads share.
  template <int kRunIndex, int kWordInRun, int kShift>
  LOWBIT_INLINE U8 expand_narrow(U8 mixed, U8 upper, int v) const {
    if constexpr (kTrellis.bits == 3)
      upper = (upper & 0xAA) | (shift_bits_down<kWordInRun>(high_word<kRunIndex>(v)) & 0x55);
    const U8 exchanged = (shift_bits_down<2>(mixed) ^ upper) & 0x33;
    const U8 nibbles = kShift % 4 == 0 ? mixed ^ shift_bits_down<-2>(exchanged) : upper ^ exchanged;
    return look_up(kNarrowCodes, bit_field<4, kShift / 4 * 4, 0>(nibbles));
  }

  const std::byte* bytes_;
  const std::byte* previous_;
};

template <const Encoding& kEncoding>
void expand_trellis(const std::byte* strip, size_t count, std::byte* expanded) {
  using Tile = TrellisTile<kEncoding>;
  constexpr int kQuads = kRun / kQuad;
  constexpr size_t kAhead = 2048;
  for (size_t at = 0; at < count * Tile::kBytes; at += Tile::kBytes, expanded += kEncoding.group * kTileRows) {
    prefetch<Tile::kBytes>(strip + at + kAhead);
    const Tile tile(strip, at);
    LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
      // Stores of a vector type could change the tile, for all that the compiler knows, so each run is computed first.
      unroll<Tile::kRuns>([&](auto run) LOWBIT_LAMBDA {
        U8 codes[kQuads];
        unroll<kQuads>([&](auto quad) LOWBIT_LAMBDA { codes[quad] = tile.template expand<run, quad>(v); });
        LOWBIT_UNROLL for (int quad = 0; quad < kQuads; ++quad)
            store(expanded + ((run * kQuads + quad) * kTileVectors + v) * kVectorBytes, codes[quad]);
      });
    }
  }
}

}  // namespace
}  // namespace lowbit
