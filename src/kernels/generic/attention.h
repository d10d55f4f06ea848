#pragma once

#include "kernels/generic/cache_formats.h"
#include "kernels/generic/float_matmul.h"

/// Q K^T (score) and P V (weigh) in floats, over one chunk of the KV cache. The queries that share a KV head also share
/// each load of a key or value.
namespace lowbit {
namespace {

/// The width of the register tile, in vectors. With few queries it must be wide, or FMA latency limits the speed.
template <int kQueries, int kColumns>
constexpr int kAttentionVectors = smaller(kColumns / kLanes, kQueries * 2 <= kFloatRows ? 4 : kTileVectors);

/// Prefetches the next chunk at the rate at which the current one is read; keys and values usually have the same size.
/// With several streams it alternates between the quarters of the next chunk; see streams.h.
class ChunkPrefetch {
 public:
  LOWBIT_INLINE ChunkPrefetch(const std::byte* next, size_t bytes, size_t streams)
      : next_(next),
        stride_(streams > 1 ? bytes / kLines : kCacheLine),
        step_(streams > 1 ? kCacheLine : kLines * kCacheLine) {}

  template <size_t kBytes>
  LOWBIT_INLINE void advance() {
    LOWBIT_UNROLL for (size_t done = 0; done < kBytes; done += kLines * kCacheLine, next_ += step_) {
      LOWBIT_UNROLL for (size_t line = 0; line < kLines; ++line) __builtin_prefetch(next_ + line * stride_, 0, 2);
    }
  }

 private:
  static constexpr size_t kLines = 4;

  const std::byte* next_;
  size_t stride_;
  size_t step_;
};

/// The steps of a chain of multiply-adds between two calls of ChunkPrefetch::advance.
constexpr size_t kStepsPerPrefetch = 16;

/// The bytes that kStepsPerPrefetch steps read, at kVectors of codes each. Only the first block of queries reads them
/// from memory; later blocks find them in the CPU's cache.
template <class Cache, int kVectors>
constexpr size_t kStreamedBytes = kStepsPerPrefetch * kVectors * kLanes * sizeof(typename Cache::Code) / Cache::kGrowth;

/// The smallest range of slots that covers what all the given queries see.
struct SlotRange {
  size_t begin = kChunk;
  size_t end = 0;

  LOWBIT_INLINE SlotRange(const VisibleSlots* visible, size_t queries) {
    for (size_t q = 0; q < queries; ++q) {
      if (visible[q].begin >= visible[q].end) continue;
      begin = smaller<size_t>(begin, visible[q].begin);
      end = larger<size_t>(end, visible[q].end);
    }
  }
};

/// Whether a chunk is converted to f32 once for all its queries, and not again for each block of queries.
template <class Cache>
LOWBIT_INLINE bool takes_panels(const ChunkAttention& chunk) {
  return !Cache::kScaled && chunk.query_count >= kFloatRows;
}

/// Calls `body(first, count)`, with a constant count, on blocks of up to kMost that cover a chunk's queries.
template <int kMost, class Body>
LOWBIT_INLINE void for_queries(const ChunkAttention& chunk, const Body& body) {
  for_blocks<kMost, 4, 3, 2, 1>(chunk.query_count, body);
}

/// The largest block of queries when `takes_panels` is false.
template <class Cache>
constexpr int kMostDirectQueries = Cache::kScaled ? kFloatRows : 4;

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
  ChunkPrefetch upcoming(cached.next, cached.size, cached.streams);
  for (size_t slot = slots.begin / kWidth * kWidth; slot < slots.end; slot += kWidth) {
    float* scores = chunk.scores + first_query * kChunk + slot;
    F32 sums[kQueries][kVectors] = {};
    if constexpr (Cache::kScaled) store_rows(scores, kChunk, sums);
    const auto* block = reinterpret_cast<const CacheBlock<Cache>*>(cached.bytes);
    for (size_t start = 0; start < head; start += Cache::kSpan, ++block) {
      const auto keys = [&](size_t dimension, int v) LOWBIT_LAMBDA {
        return Cache::decode(block->codes + dimension * kChunk + slot + v * kLanes);
      };
      LOWBIT_ROLLED for (size_t done = 0; done < Cache::kSpan; done += kStepsPerPrefetch) {
        if (first_query == 0) upcoming.advance<kStreamedBytes<Cache, kVectors>>();
        multiply_add(queries + start, head, done, done + kStepsPerPrefetch, keys, sums);
      }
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

template <class Cache, int kQueries>
[[gnu::noinline]] void weigh_slots(const ChunkAttention& chunk, const CachedChunk cached, size_t first_query) {
  constexpr int kVectors = kAttentionVectors<kQueries, Cache::kSpan>;
  const size_t head = chunk.padded_head;
  const float* weights = chunk.scores + first_query * kChunk;
  float* outputs = chunk.result.outputs + first_query * head;
  const SlotRange slots(chunk.visible + first_query, kQueries);
  ChunkPrefetch upcoming(cached.next, cached.size, cached.streams);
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
      const auto values = [&](size_t slot, int v) LOWBIT_LAMBDA {
        return Cache::decode(block->codes + slot * Cache::kSpan + dimension + v * kLanes);
      };
      LOWBIT_ROLLED for (size_t slot = slots.begin; slot < slots.end; slot += kStepsPerPrefetch) {
        if (first_query == 0) upcoming.advance<kStreamedBytes<Cache, kVectors>>();
        multiply_add(factors, kChunk, slot, smaller(slot + kStepsPerPrefetch, slots.end), values, totals);
      }
      store_rows(outputs + first + dimension, head, totals);
    }
  }
}

/// y[query][kTileRows] = x[query][steps] . panel[steps][kTileRows], where the panel is in the scratch.
[[gnu::noinline]] inline void multiply_chunk_panel(const ChunkAttention& chunk, size_t steps, const float* x,
                                                   size_t x_stride, float* y, size_t y_stride,
                                                   SpreadPrefetch& upcoming) {
  for_blocks<kFloatRows, 2, 1>(chunk.query_count, [&](size_t first, auto queries) LOWBIT_LAMBDA {
    upcoming.step();
    multiply_float_tiles<Element::f32, queries, false>(chunk.scratch, steps, x + first * x_stride, x_stride, false,
                                                       OutputTile(y + first * y_stride, y_stride));
  });
}

/// Converts `steps` rows of kTileRows codes, which are `stride` apart.
template <class Cache>
LOWBIT_INLINE void decode_rows(const typename Cache::Code* codes, size_t stride, size_t steps, FloatTile* panel) {
  for (size_t step = 0; step < steps; ++step, codes += stride) {
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) panel[step][v] = Cache::decode(codes + v * kLanes);
  }
}

template <class Cache>
void score_keys(const ChunkAttention& chunk, const CachedChunk& keys) {
  if (!takes_panels<Cache>(chunk)) {
    return for_queries<kMostDirectQueries<Cache>>(
        chunk, [&](size_t first, auto queries) { score_slots<Cache, queries>(chunk, keys, first); });
  }
  // Without scales, consecutive blocks form one matrix [dimension][slot].
  const auto* codes = reinterpret_cast<const typename Cache::Code*>(keys.bytes);
  const size_t head = chunk.padded_head;
  const SlotRange slots(chunk.visible, chunk.query_count);
  SpreadPrefetch upcoming(keys.next, keys.size, kChunk / kTileRows * (chunk.query_count / kFloatRows));
  for (size_t slot = slots.begin / kTileRows * kTileRows; slot < slots.end; slot += kTileRows) {
    decode_rows<Cache>(codes + slot, kChunk, head, reinterpret_cast<FloatTile*>(chunk.scratch));
    multiply_chunk_panel(chunk, head, chunk.queries, head, chunk.scores + slot, kChunk, upcoming);
  }
}

template <class Cache>
void weigh_values(const ChunkAttention& chunk, const CachedChunk& values) {
  if (!takes_panels<Cache>(chunk)) {
    return for_queries<kMostDirectQueries<Cache>>(
        chunk, [&](size_t first, auto queries) { weigh_slots<Cache, queries>(chunk, values, first); });
  }
  const auto* blocks = reinterpret_cast<const CacheBlock<Cache>*>(values.bytes);
  const size_t head = chunk.padded_head;
  const SlotRange slots(chunk.visible, chunk.query_count);
  const size_t first_slot = smaller(slots.begin, slots.end);
  SpreadPrefetch upcoming(values.next, values.size, head / kTileRows * (chunk.query_count / kFloatRows));
  for (size_t first = 0; first < head; first += kTileRows) {
    decode_rows<Cache>(blocks[first / Cache::kSpan].codes + first_slot * Cache::kSpan + first % Cache::kSpan,
                       Cache::kSpan, slots.end - first_slot, reinterpret_cast<FloatTile*>(chunk.scratch));
    multiply_chunk_panel(chunk, slots.end - first_slot, chunk.scores + first_slot, kChunk, chunk.result.outputs + first,
                         head, upcoming);
  }
}

template <class Cache>
constexpr CacheKernels kCacheKernelsOf{Cache::kName,       sizeof(CacheBlock<Cache>), store_key<Cache>,
                                       store_value<Cache>, score_keys<Cache>,         weigh_values<Cache>};

}  // namespace
}  // namespace lowbit
