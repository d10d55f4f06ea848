#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/ternary_input.h"
#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// Ternary matmul by lookup table (TL1, TL2). A nibble encodes two or three trits, and indexes a table of their dot
/// products with the activations. Each byte of a vector is one output.
///
/// A shuffle yields bytes, too narrow for those sums, so an activation code is split into two signed digits, 16 * high
/// + low, with a table for each. The result is exact.
template <const Encoding& kEncoding>
class TritLookup {
  static constexpr bool kTriples = kEncoding.packing == TritPacking::triples;
  static constexpr int kTrits = kTriples ? 3 : 2;
  static constexpr int kIndices = kEncoding.group / kTrits;

 public:
  static constexpr Layout kLayout{&kEncoding, kVectorBytes};
  static constexpr size_t kWidth = kEncoding.group;
  static constexpr int kTokens = 2;

  struct Record {
    uint8_t tables[kIndices][2][16];

    LOWBIT_INLINE void fill(const int8_t* codes) {
      for (int index = 0; index < kIndices; ++index) {
        Table low{};
        Table high{};
        unroll<kTrits>([&](auto place) LOWBIT_LAMBDA {
          const int code = int{codes[index * kTrits + place]};
          low += times_trits<place>(((code + 8) & 15) - 8);
          high += times_trits<place>((code + 8) >> 4);
        });
        store(tables[index][0], low);
        store(tables[index][1], high);
      }
    }
  };

  /// Tokens are the outer loop: a token's tables are larger than a strip, so they are what should stay in the cache.
  static void multiply(const MatmulArgs& product) {
    const size_t tiles = parts_of(product.inputs, kWidth);
    for_blocks<kTokens, 1>(product.tokens, [&](size_t token, auto tokens) {
      const TokenBlock<Record> x(product, tiles, token, tokens);
      const std::byte* strip = product.weights;
      for (size_t output = 0; output < product.outputs; output += kVectorBytes, strip += product.strip_bytes) {
        Sums sums[tokens] = {};
        sum_strip(strip + kTilesAt, tiles, product.access.prefetch_bytes, x.records, sums);
        for (int t = 0; t < tokens; ++t) {
          float* y = product.y + (token + t) * product.y_stride + output;
          for (size_t row = 0; row < smaller<size_t>(kVectorBytes, product.outputs - output); ++row) {
            const auto exact = static_cast<float>(sums[t][row % 4][row / 4]);  // NOLINT(bugprone-integer-division)
            y[row] = x.headers[t].finish(exact, row_scales<float>(product, strip, row));
          }
        }
      }
    });
  }

 private:
  static constexpr size_t kTilesAt = kLayout.tiles_at();
  static constexpr size_t kTileBytes = kLayout.tile_bytes();
  /// Digits are within ±8, so four entries of three digits fit a byte, and 64 entries of three codes fit 16 bits.
  static constexpr int kIndicesPerByteSum = 4;
  static constexpr size_t kTilesPerDrain = 64 / kIndices;

  using Table [[gnu::vector_size(16)]] = uint8_t;
  using I16 [[gnu::vector_size(kVectorBytes)]] = int16_t;
  /// Lane l of vector i is the output in byte 4 l + i.
  using Sums = I32[4];

  /// All ones in the entries whose trit at this place is `trit`.
  static constexpr Table entries_with(int place, int trit) {
    const auto entry = [=](int nibble) -> uint8_t {
      int digits = kTriples ? nibble + 13 : nibble;
      for (int later = place + 1; later < kTrits; ++later) digits /= 3;
      return digits % 3 - 1 == trit ? 0xFF : 0;
    };
    return Table{entry(0), entry(1), entry(2),  entry(3),  entry(4),  entry(5),  entry(6), entry(7),
                 entry(8), entry(9), entry(10), entry(11), entry(12), entry(13), 0,        0};
  }

  template <int kPlace>
  LOWBIT_INLINE static Table times_trits(int digit) {
    const Table digits = Table{} + static_cast<uint8_t>(digit);
    constexpr Table kAdded = entries_with(kPlace, 1);
    constexpr Table kSubtracted = entries_with(kPlace, -1);
    return (digits & kAdded) - (digits & kSubtracted);
  }

  /// Adds the entries of four indices to the 16-bit sums of the even and of the odd bytes.
  template <int kFirstIndex, int kCount>
  LOWBIT_INLINE static void look_up_four(const std::byte* tile, const Record* x, U16 (&halves)[kCount][2]) {
    U8 digits[kCount][2] = {};
    unroll<kIndicesPerByteSum>([&](auto offset) LOWBIT_LAMBDA {
      constexpr int kIndex = kFirstIndex + offset;
      const U8 nibbles = bit_field<4, kIndex % 2 * 4, 0>(load<U8>(tile + kIndex / 2 * kVectorBytes));
      U8 negative{};
      if constexpr (kTriples) {
        constexpr uint8_t kBit = 1 << kIndex;
        negative = as<U8>((load<U8>(tile + 4 * kVectorBytes) & kBit) == kBit);
      }
      LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
        LOWBIT_UNROLL for (int digit = 0; digit < 2; ++digit) {
          digits[t][digit] += (shuffle(load_repeated(x[t].tables[kIndex][digit]), nibbles) ^ negative) - negative;
        }
      }
    });
    const auto even = [](U8 bytes) LOWBIT_LAMBDA { return as<U16>(as<I16>(as<U16>(bytes) << 8) >> 8); };
    const auto odd = [](U8 bytes) LOWBIT_LAMBDA { return as<U16>(as<I16>(bytes) >> 8); };
    LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
      halves[t][0] += even(digits[t][0]) + (even(digits[t][1]) << 4);
      halves[t][1] += odd(digits[t][0]) + (odd(digits[t][1]) << 4);
    }
  }

  template <int kCount>
  [[gnu::noinline]] static void sum_strip(const std::byte* tile, size_t tiles, size_t prefetch_bytes, const Record* x,
                                          Sums (&sums)[kCount]) {
    for (size_t done = 0; done < tiles;) {
      U16 halves[kCount][2] = {};
      for (const size_t end = smaller(done + kTilesPerDrain, tiles); done < end;
           ++done, tile += kTileBytes, x += kCount) {
        prefetch<kTileBytes>(tile + prefetch_bytes);
        unroll<kIndices / kIndicesPerByteSum>(
            [&](auto four) LOWBIT_LAMBDA { look_up_four<four * kIndicesPerByteSum>(tile, x, halves); });
      }
      LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
        LOWBIT_UNROLL for (int parity = 0; parity < 2; ++parity) {
          sums[t][parity] += as<I32>(as<U32>(halves[t][parity]) << 16) >> 16;
          sums[t][2 + parity] += as<I32>(halves[t][parity]) >> 16;
        }
      }
    }
  }
};

}  // namespace
}  // namespace lowbit
