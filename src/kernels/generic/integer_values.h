#pragma once

#include "kernels/generic/attention.h"

/// P V in integers, for a q8_0 cache. For each block of dimensions, a query's softmax weights are multiplied by the
/// values' scales and rounded to 15 bits, so that their dot product with the codes is exact.
///
/// A block is codes[slot / 4][dimension][4], and then f16 scales[slot]. The four bytes are the slots 0, 2, 1 and 3: the
/// low bytes of their two words are one pair of slots, and the high bytes the next.
namespace lowbit {
namespace {

/// The largest rounded weight: 127 * 256, so that a weight can also be split into two signed bytes.
constexpr float kTopWeight = 32512;

inline void store_value_in_quads(const float* value, size_t head_size, size_t slot, std::byte* chunk) {
  auto* block = reinterpret_cast<CacheBlock<CacheQ8>*>(chunk);
  const size_t place = slot / kQuad * kHeadBlock * kQuad + slot % 2 * 2 + slot / 2 % 2;
  for (size_t first = 0; first < head_size; first += kHeadBlock, ++block) {
    int8_t codes[kHeadBlock];
    encode_block(value + first, head_size - first, slot, *block, codes);
    LOWBIT_UNROLL for (size_t i = 0; i < kHeadBlock; ++i) block->codes[place + i * kQuad] = codes[i];
  }
}

/// The quantized softmax weights of up to kLanes queries, for one block of dimensions.
struct RoundedWeights {
  int16_t codes[kLanes][kChunk];
  float scales[kLanes];

  [[gnu::noinline]] void fill(const float* weights, size_t queries, const float* value_scales) {
    using Words [[gnu::vector_size(kVectorBytes / 2)]] = int16_t;
    F32 scaled[kLanes][kChunk / kLanes];
    I32 magnitudes[kLanes];
    LOWBIT_UNROLL for (I32& lanes : magnitudes) lanes = I32{};
    for (size_t q = 0; q < queries; ++q) {
      I32 largest{};
      LOWBIT_UNROLL for (size_t v = 0; v < kChunk / kLanes; ++v) {
        scaled[q][v] = load<F32>(weights + q * kChunk + v * kLanes) * load<F32>(value_scales + v * kLanes);
        largest = kLarger(largest, as<I32>(scaled[q][v]) & 0x7FFFFFFF);
      }
      magnitudes[q] = largest;
    }
    const auto largest = as<F32>(fold_each(magnitudes, kLarger));
    float to_codes[kLanes];
    store(scales, largest / kTopWeight);
    store(to_codes, largest > kLeastScaled ? kTopWeight / largest : F32{});
    for (size_t q = 0; q < queries; ++q) {
      LOWBIT_UNROLL for (size_t v = 0; v < kChunk / kLanes; ++v) {
        // The low bits of this float are the rounded product.
        const F32 rounded = fma(scaled[q][v], splat(to_codes[q]), splat(kRounder));
        store(codes[q] + v * kLanes, __builtin_convertvector(as<I32>(rounded), Words));
      }
    }
  }
};

/// A block's codes as pairs of words, which is what `dot_pairs` takes.
struct ValueWords {
  static constexpr int kVectors = kHeadBlock / kLanes;
  static constexpr int kQueries = kVectorRegisters > 16 ? kFloatRows : 4;

  U16 pairs[kChunk / 2][kVectors];

  LOWBIT_INLINE void unpack(const CacheBlock<CacheQ8>& block) {
    using Signed [[gnu::vector_size(kVectorBytes)]] = int16_t;
    LOWBIT_ROLLED for (size_t quad = 0; quad < kChunk / kQuad; ++quad) {
      LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
        const auto bytes = load<U16>(block.codes + (quad * kVectors + v) * kVectorBytes);
        pairs[2 * quad][v] = as<U16>(as<Signed>(bytes << 8) >> 8);
        pairs[2 * quad + 1][v] = as<U16>(as<Signed>(bytes) >> 8);
      }
    }
  }

  /// Writes outputs[kCount, kHeadBlock] for the kCount queries from `first` on.
  template <int kCount>
  [[gnu::noinline]] void weigh(const RoundedWeights& weights, size_t first, SlotRange slots, float* outputs,
                               size_t stride) const {
    LOWBIT_ROLLED for (int left = 0; left < kVectors; left += kTileVectors) {
      I32 sums[kCount][kTileVectors];
      clear(sums);
      LOWBIT_ROLLED for (size_t pair = slots.begin / 2; 2 * pair < slots.end; ++pair) {
        LOWBIT_UNROLL for (int q = 0; q < kCount; ++q) {
          const auto two = as<U16>(splat(load<int32_t>(weights.codes[first + q] + 2 * pair)));
          LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[q][v] =
              add_dot_pairs(sums[q][v], pairs[pair][left + v], two);
        }
      }
      LOWBIT_UNROLL for (int q = 0; q < kCount; ++q) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          store(outputs + q * stride + (left + v) * kLanes, to_float(sums[q][v]) * weights.scales[first + q]);
        }
      }
    }
  }
};

/// `Values` is ValueWords, or an instruction set's own form of a block.
template <class Values>
void weigh_integer_values(const ChunkAttention& chunk, const CachedChunk& cached) {
  const size_t head = chunk.padded_head;
  const SlotRange slots(chunk.visible, chunk.query_count);
  const auto* block = reinterpret_cast<const CacheBlock<CacheQ8>*>(cached.bytes);
  // Scoring is too short to hide the memory reads of a chunk, so both the next keys and the next values are prefetched
  // here, one part between each two phases.
  ChunkPrefetch upcoming(cached.next, 2 * cached.size, cached.streams);
  const auto fetch_part = [&]() LOWBIT_LAMBDA { upcoming.advance<sizeof block->codes / 2>(); };
  Values values;
  RoundedWeights weights;
  for (size_t dimension = 0; dimension < head; dimension += kHeadBlock, ++block) {
    fetch_part();
    values.unpack(*block);
    fetch_part();
    // Slots that no query sees may hold anything, even NaN.
    float scales[kChunk];
    LOWBIT_UNROLL for (int slot = 0; slot < int{kChunk}; slot += kLanes) {
      const I32 numbers = lane_numbers() + slot;
      const I32 seen = (numbers >= static_cast<int32_t>(slots.begin)) & (numbers < static_cast<int32_t>(slots.end));
      store(scales + slot, as<I32>(CacheQ8::decode_scales(block->scales + slot)) & seen);
    }
    for (size_t done = 0; done < chunk.query_count; done += kLanes) {
      const size_t count = smaller<size_t>(kLanes, chunk.query_count - done);
      weights.fill(chunk.scores + done * kChunk, count, scales);
      if (done == 0) fetch_part();
      for_blocks<smaller(Values::kQueries, kLanes), 2, 1>(count, [&](size_t first, auto queries) LOWBIT_LAMBDA {
        values.template weigh<queries>(weights, first, slots, chunk.result.outputs + (done + first) * head + dimension,
                                       head);
      });
    }
    fetch_part();
    upcoming.advance<2 * sizeof block->scales>();
  }
}

}  // namespace
}  // namespace lowbit
