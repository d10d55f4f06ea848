#pragma once

#include "kernels/generic/integer_values.h"

namespace lowbit {
namespace {

/// A block of q8_0 values, which `sdot` reads as stored. A rounded softmax weight is split into two signed bytes, 256 *
/// high + low.
struct ValueQuads {
  static constexpr int kQueries = 4;

  const int8_t* codes;

  LOWBIT_INLINE void unpack(const CacheBlock<CacheQ8>& block) { codes = block.codes; }

  /// Writes outputs[kCount, kHeadBlock] for the kCount queries from `first` on.
  template <int kCount>
  [[gnu::noinline]] void weigh(const RoundedWeights& weights, size_t first, SlotRange slots, float* outputs,
                               size_t stride) const {
    constexpr size_t kStepSlots = 16;
    const size_t begin = slots.begin / kStepSlots;
    const size_t end = parts_of(slots.end, kStepSlots);
    int8_t bytes[kChunk / kStepSlots][kCount][2][kStepSlots];  // [step][query][low, high]
    for (size_t step = begin; step < end; ++step) {
      LOWBIT_UNROLL for (int q = 0; q < kCount; ++q)
          split(weights.codes[first + q] + step * kStepSlots, bytes[step][q]);
    }
    LOWBIT_ROLLED for (size_t dimension = 0; dimension < kHeadBlock; dimension += kTileRows) {
      I32 sums[2 * kCount][kTileVectors];
      clear(sums);
      LOWBIT_ROLLED for (size_t step = begin; step < end; ++step) {
        unroll<kStepSlots / kQuad * kTileVectors>([&](auto i) LOWBIT_LAMBDA {
          constexpr int kQuadIndex = i / kTileVectors;
          constexpr int kVector = i % kTileVectors;
          const auto quads = load<U8>(codes + (step * kStepSlots + kQuadIndex * kQuad) * kHeadBlock +
                                      (dimension + kVector * kLanes) * kQuad);
          LOWBIT_UNROLL for (int row = 0; row < 2 * kCount; ++row) {
            sums[row][kVector] = dot<kQuadIndex>(sums[row][kVector], quads, bytes[step][row / 2][row % 2]);
          }
        });
      }
      LOWBIT_UNROLL for (int q = 0; q < kCount; ++q) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          const I32 sum = sums[2 * q][v] + sums[2 * q + 1][v] * 256;
          store(outputs + q * stride + dimension + v * kLanes, to_float(sum) * weights.scales[first + q]);
        }
      }
    }
  }

 private:
  /// Splits 16 weights into low and high bytes, with each four in the values' slot order 0, 2, 1, 3.
  LOWBIT_INLINE static void split(const int16_t* words, int8_t (&bytes)[2][16]) {
    constexpr U8 kLowBytes = {0, 4, 2, 6, 8, 12, 10, 14, 16, 20, 18, 22, 24, 28, 26, 30};
    const auto first = load<U16>(words);
    const auto second = load<U16>(words + 8);
    store(bytes[0], vqtbl2q_u8({as<U8>(first), as<U8>(second)}, kLowBytes));
    store(bytes[1], vqtbl2q_u8({as<U8>(first + 128), as<U8>(second + 128)}, kLowBytes + 1));
  }
};

}  // namespace
}  // namespace lowbit
