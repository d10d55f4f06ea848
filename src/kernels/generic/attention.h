#pragma once

#include "kernels/generic/cache_formats.h"
#include "kernels/generic/caching.h"

/// Attention over one chunk of the cache, and the merging of chunks. All the queries that share the head go through
/// each load of a key or value together.
namespace lowbit {
namespace {

/// With few queries a tile must be wide, or the latency of its few multiply-add chains sets the pace.
template <int kQueries, int kColumns>
constexpr int kAttentionVectors = smaller(kColumns / kLanes, kQueries * 2 <= kFloatRows ? 4 : kTileVectors);

/// Less than a full tile of queries means decoding, where each chunk is read once, from memory.
template <int kQueries>
constexpr bool kStreaming = kQueries < kFloatRows;

/// Keys and values are most often the same size, so reading one can fetch the same place in whichever is read next.
template <class Cache>
LOWBIT_INLINE void prefetch_twin(const void* codes, size_t first_code, const CachedChunk& reading) {
  if (first_code * sizeof(typename Cache::Code) % kCacheLine != 0) return;
  const size_t offset = static_cast<const std::byte*>(codes) - reading.bytes;
  __builtin_prefetch(reading.next + offset / Cache::kGrowth, 0, 2);
}

/// The slots that any of some queries sees.
struct SlotRange {
  size_t begin = kChunk;
  size_t end = 0;

  LOWBIT_INLINE SlotRange(const Visible* visible, size_t queries) {
    for (size_t q = 0; q < queries; ++q) {
      if (visible[q].begin >= visible[q].end) continue;
      begin = smaller<size_t>(begin, visible[q].begin);
      end = larger<size_t>(end, visible[q].end);
    }
  }
};

/// Calls `body(first, count)`, with a constant count, on blocks that cover a chunk's queries.
template <class Body>
LOWBIT_INLINE void for_queries(const ChunkAttention& chunk, const Body& body) {
  for_blocks<kFloatRows, 4, 3, 2, 1>(chunk.query_count, body);
}

template <int kRows, int kVectors>
LOWBIT_INLINE void store_rows(float* to, size_t stride, const F32 (&rows)[kRows][kVectors]) {
  LOWBIT_UNROLL for (int row = 0; row < kRows; ++row) {
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) store(to + row * stride + v * kLanes, rows[row][v]);
  }
}

template <class Cache, int kQueries>
[[gnu::noinline]] void score_slots(const ChunkAttention& chunk, const CachedChunk cached, size_t first_query) {
  constexpr int kVectors = kAttentionVectors<kQueries, kChunk>;
  constexpr size_t kWidth = kVectors * kLanes;
  const size_t head = chunk.padded_head;
  const float* queries = chunk.queries + first_query * head;
  const SlotRange slots(chunk.visible + first_query, kQueries);
  for (size_t slot = slots.begin / kWidth * kWidth; slot < slots.end; slot += kWidth) {
    float* scores = chunk.scores + first_query * kChunk + slot;
    F32 sums[kQueries][kVectors] = {};
    if constexpr (Cache::kScaled) store_rows(scores, kChunk, sums);
    const auto* block = reinterpret_cast<const CacheBlock<Cache>*>(cached.bytes);
    for (size_t start = 0; start < head; start += Cache::kSpan, ++block) {
      const auto keys = [&](size_t dimension, int v) LOWBIT_LAMBDA {
        const auto* codes = block->codes + dimension * kChunk + slot + v * kLanes;
        if (kStreaming<kQueries>) prefetch_twin<Cache>(codes, v * kLanes, cached);
        return Cache::decode(codes);
      };
      multiply_add(queries + start, head, 0, Cache::kSpan, keys, sums);
      if constexpr (Cache::kScaled) {
        LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
          const F32 scale = Cache::decode_scales(block->scales + slot + v * kLanes);
          LOWBIT_UNROLL for (int q = 0; q < kQueries; ++q) {
            float* total = scores + q * kChunk + v * kLanes;
            store(total, fma(sums[q][v], scale, load<F32>(total)));
            sums[q][v] = F32{};
          }
        }
      }
    }
    if constexpr (!Cache::kScaled) store_rows(scores, kChunk, sums);
  }
}

/// Turns one query's scores into exp(score - maximum), with zeros in the slots that it does not see.
LOWBIT_INLINE void exponentiate(float* scores, Visible visible, float& maximum, float& sum) {
  constexpr int kVectors = kChunk / kLanes;
  if (visible.begin >= visible.end) {
    for (int v = 0; v < kVectors; ++v) store(scores + v * kLanes, F32{});
    maximum = kNoScore;
    sum = 0;
    return;
  }
  if (visible.end - visible.begin < int{kChunk}) {
    for (int v = 0; v < kVectors; ++v) {
      const I32 slots = lane_numbers() + v * kLanes;
      const I32 seen = (slots >= int32_t{visible.begin}) & (slots < int32_t{visible.end});
      store(scores + v * kLanes, seen ? load<F32>(scores + v * kLanes) : splat(kNoScore));
    }
  }
  F32 maxima = load<F32>(scores);
  LOWBIT_UNROLL for (int v = 1; v < kVectors; ++v) maxima = kLarger(maxima, load<F32>(scores + v * kLanes));
  const float largest = fold(maxima, kLarger);
  LaneSum sums;
  LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const F32 weights = exp(load<F32>(scores + v * kLanes) - largest);
    store(scores + v * kLanes, weights);
    sums.parts[v % LaneSum::kVectors] += weights;
  }
  maximum = largest;
  sum = sums.total();
}

inline void exponentiate_scores(const ChunkAttention& chunk) {
  for (size_t q = 0; q < chunk.query_count; ++q) {
    exponentiate(chunk.scores + q * kChunk, chunk.visible[q], chunk.result.maxima[q], chunk.result.sums[q]);
  }
}

template <class Cache, int kQueries>
[[gnu::noinline]] void weigh_slots(const ChunkAttention& chunk, const CachedChunk cached, size_t first_query) {
  constexpr int kVectors = kAttentionVectors<kQueries, Cache::kSpan>;
  const size_t head = chunk.padded_head;
  const float* weights = chunk.scores + first_query * kChunk;
  float* outputs = chunk.result.outputs + first_query * head;
  const SlotRange slots(chunk.visible + first_query, kQueries);
  const auto* block = reinterpret_cast<const CacheBlock<Cache>*>(cached.bytes);
  for (size_t first = 0; first < head; first += Cache::kSpan, ++block) {
    const float* factors = weights;
    float scaled[kQueries * kChunk];
    if constexpr (Cache::kScaled) {
      for (size_t slot = 0; slot < kChunk; slot += kLanes) {
        const F32 scale = Cache::decode_scales(block->scales + slot);
        LOWBIT_UNROLL for (int q = 0; q < kQueries; ++q) {
          store(scaled + q * kChunk + slot, load<F32>(weights + q * kChunk + slot) * scale);
        }
      }
      factors = scaled;
    }
    for (size_t dimension = 0; dimension < Cache::kSpan; dimension += kVectors * kLanes) {
      F32 totals[kQueries][kVectors] = {};
      // Four slots at a time, so that short rows of codes need not each pay for a turn of the loop and a prefetch.
      for_blocks<4, 1>(larger(slots.end, slots.begin) - slots.begin, [&](size_t done, auto count) LOWBIT_LAMBDA {
        const size_t start = slots.begin + done;
        constexpr int kStep = smaller<int>(count, kFactorsPerLoad);
        unroll<count / kStep>([&](auto step) LOWBIT_LAMBDA {
          const auto values = [&](size_t k, int v) LOWBIT_LAMBDA {
            const size_t code = (step * kStep + k) * Cache::kSpan + v * kLanes;
            const auto* codes = block->codes + start * Cache::kSpan + dimension + code;
            if (kStreaming<kQueries>) prefetch_twin<Cache>(codes, code, cached);
            return Cache::decode(codes);
          };
          multiply_add(factors + start + step * kStep, kChunk, 0, kStep, values, totals);
        });
      });
      store_rows(outputs + first + dimension, head, totals);
    }
  }
}

template <class Cache>
void score_keys(const ChunkAttention& chunk, const CachedChunk& keys) {
  for_queries(chunk, [&](size_t first, auto queries) { score_slots<Cache, queries>(chunk, keys, first); });
}

template <class Cache>
void weigh_values(const ChunkAttention& chunk, const CachedChunk& values) {
  for_queries(chunk, [&](size_t first, auto queries) { weigh_slots<Cache, queries>(chunk, values, first); });
}

template <class Cache>
constexpr CacheKernels kCacheKernelsOf{Cache::kName,       sizeof(CacheBlock<Cache>), store_key<Cache>,
                                       store_value<Cache>, score_keys<Cache>,         weigh_values<Cache>};

inline void merge_softmax(const Softmax& chunk, size_t query_count, size_t padded_head, const Softmax& total) {
  for (size_t first = 0; first < query_count; first += kLanes) {
    const auto old_maxima = load<F32>(total.maxima + first);
    const auto chunk_maxima = load<F32>(chunk.maxima + first);
    const F32 maxima = kLarger(old_maxima, chunk_maxima);
    const F32 old_shares = exp(old_maxima - maxima);
    const F32 chunk_shares = exp(chunk_maxima - maxima);
    store(total.maxima + first, maxima);
    store(total.sums + first,
          fma(load<F32>(chunk.sums + first), chunk_shares, load<F32>(total.sums + first) * old_shares));
    for (size_t q = first; q < smaller(first + kLanes, query_count); ++q) {
      const F32 old_share = splat(old_shares[q - first]);
      const F32 chunk_share = splat(chunk_shares[q - first]);
      const float* from = chunk.outputs + q * padded_head;
      float* to = total.outputs + q * padded_head;
      for (size_t i = 0; i < padded_head; i += kLanes) {
        store(to + i, fma(load<F32>(from + i), chunk_share, load<F32>(to + i) * old_share));
      }
    }
  }
}

}  // namespace
}  // namespace lowbit
