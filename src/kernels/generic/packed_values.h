#pragma once

#include "kernels/generic/attention.h"
#include "kernels/generic/plain_runs.h"

/// P V for a chunk of values that is a packed matrix [slots, head size]. In its tiles a lane is a slot, but attention.h
/// needs a lane to be a dimension. So the chunk is unpacked and transposed into L1: to bytes and scales if it holds
/// integers without offsets, and otherwise to f32.
namespace lowbit {
namespace {

struct UnpackedBytes : CacheOf<int8_t, float> {
  static constexpr size_t kSpan = kFinestFold;
  static constexpr size_t kGrowth = 2;

  LOWBIT_INLINE static F32 decode(const Code* codes) { return to_float(load_i8(codes)); }
  LOWBIT_INLINE static F32 decode_scales(const Scale* scales) { return load<F32>(scales); }
};

/// Transposes four vectors of words, whose lanes are slots, and stores 16 bytes in each slot's row.
LOWBIT_INLINE void store_by_slot(U32 (&words)[4], void* to, size_t row_bytes) {
  transpose_words(words);
  unroll<kLanes>([&](auto lane) LOWBIT_LAMBDA {
    constexpr int kFirst = lane / 4 * 4;
    const U32 four = words[lane % 4];
    store(static_cast<std::byte*>(to) + lane * row_bytes,
          __builtin_shufflevector(four, four, kFirst, kFirst + 1, kFirst + 2, kFirst + 3));
  });
}

/// Both overloads transpose vector `v` of a run, kLanes slots by 32 dimensions, into the cache blocks.
LOWBIT_INLINE void place_run(const PlainRun* run, int v, F32 row_scales, size_t slot,
                             CacheBlock<UnpackedBytes>* blocks) {
  LOWBIT_UNROLL for (int half = 0; half < PlainRun::kHalves; ++half) {
    store(blocks[half].scales + slot, run->scales[half][v] * row_scales);
    U32 words[4];
    LOWBIT_UNROLL for (int i = 0; i < 4; ++i) words[i] = as<U32>(run->quads[4 * half + i][v]);
    store_by_slot(words, blocks[half].codes + slot * UnpackedBytes::kSpan, UnpackedBytes::kSpan);
  }
}

LOWBIT_INLINE void place_run(const FloatTile* run, int v, F32 row_scales, size_t slot, CacheBlock<CacheF32>* block) {
  for (int first = 0; first < kRun; first += 4) {
    U32 words[4];
    LOWBIT_UNROLL for (int i = 0; i < 4; ++i) words[i] = as<U32>(run[first + i][v] * row_scales);
    store_by_slot(words, block->codes + slot * kRun + first, kRun * sizeof(float));
  }
}

/// A tile of `group` dimensions unpacks to PlainRuns, or to the FloatTiles of one run.
template <class Cache, class Unpacked>
[[gnu::noinline]] void unpack_and_weigh(const ChunkAttention& chunk, const CachedChunk& values, size_t group,
                                        size_t tile_bytes, void (*unpack)(const std::byte* tile, Unpacked* to)) {
  auto* blocks = reinterpret_cast<CacheBlock<Cache>*>(chunk.scratch);
  Unpacked tile[Cache::kScaled ? kLargestGroup / kRun : kRun];
  const SlotRange slots(chunk.visible, chunk.query_count);
  for (size_t slot = slots.begin / kTileRows * kTileRows; slot < slots.end; slot += kTileRows) {
    const std::byte* strip = values.bytes + slot * values.size / kChunk;
    const std::byte* bytes = strip + (values.has_row_scales ? sizeof(FloatTile) : 0);
    for (size_t start = 0; start < chunk.padded_head; start += group, bytes += tile_bytes) {
      unpack(bytes, tile);
      for (size_t first = start; first < smaller(start + group, chunk.padded_head); first += kRun) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          const F32 row_scales = values.has_row_scales ? load<F32>(strip + v * kVectorBytes) : splat(1.0F);
          place_run(tile + (first - start) / kRun, v, row_scales, slot + v * kLanes, blocks + first / Cache::kSpan);
        }
      }
    }
  }
  // f32 values are so much larger than their codes that prefetching at their rate would fetch far too much.
  const CachedChunk unpacked{chunk.scratch, values.size, false, Cache::kScaled ? values.next : chunk.scratch,
                             values.streams};
  for_queries<kFloatRows>(chunk,
                          [&](size_t first, auto queries) { weigh_slots<Cache, queries>(chunk, unpacked, first); });
}

template <const Encoding& kEncoding>
void weigh_packed_values(const ChunkAttention& chunk, const CachedChunk& values) {
  constexpr size_t kTileBytes = PackedTile<kEncoding>::kBytes;
  if constexpr (is_minifloat(kEncoding.element) || kEncoding.has_offset) {
    static_assert(kEncoding.group == kRun);
    unpack_and_weigh<CacheF32>(chunk, values, kEncoding.group, kTileBytes, decode_tile<kEncoding>);
  } else {
    unpack_and_weigh<UnpackedBytes>(chunk, values, kEncoding.group, kTileBytes, unpack_plain<kEncoding>);
  }
}

}  // namespace
}  // namespace lowbit
