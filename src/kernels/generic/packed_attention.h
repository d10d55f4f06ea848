#pragma once

#include "kernels/generic/attention.h"
#include "kernels/generic/plain_runs.h"

/// Attention over a chunk that is a packed matrix, with a row for each slot. It is unpacked into the first-level cache,
/// and from there gives the bits of an f32 cache that holds the same numbers.
namespace lowbit {
namespace {

constexpr size_t kChunkStrips = kChunk / kTileRows;

/// What the shared code needs to know of an encoding.
template <class Unpacked>
struct ChunkEncoding {
  size_t group;
  size_t tile_bytes;
  void (*unpack)(const std::byte* tile, Unpacked* to);
};

/// Calls `body(strip, tile, bytes, row_scales)` on each tile that has a slot in sight. The scales may be null.
template <class Unpacked, class Body>
LOWBIT_INLINE void for_tiles(const ChunkAttention& chunk, const CachedChunk& cached,
                             const ChunkEncoding<Unpacked>& encoding, const Body& body) {
  const SlotRange slots(chunk.visible, chunk.query_count);
  const size_t tiles = parts_of(chunk.padded_head, encoding.group);
  for (size_t strip = slots.begin / kTileRows; strip * kTileRows < slots.end; ++strip) {
    const std::byte* start = cached.bytes + strip * (cached.size / kChunkStrips);
    const std::byte* bytes = start + (cached.has_row_scales ? sizeof(FloatTile) : 0);
    for (size_t tile = 0; tile < tiles; ++tile, bytes += encoding.tile_bytes) {
      body(strip, tile, bytes, cached.has_row_scales ? start : nullptr);
    }
  }
}

// ---- Integers, which stay bytes until they meet a query ----

/// The runs of a chunk, as [strip][run].
struct PlainChunk {
  PlainRun* runs;
  size_t strip_runs;

  LOWBIT_INLINE PlainRun& at(size_t slot, size_t dimension) const {
    return runs[slot / kTileRows * strip_runs + dimension / kRun];
  }
};

/// Afterwards each 16 bytes are 16 dimensions of one slot.
LOWBIT_INLINE void gather_dimensions(PlainRun& run) {
  LOWBIT_UNROLL for (int first = 0; first < kRun / kQuad; first += 4) {
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      U32 words[4];
      LOWBIT_UNROLL for (int i = 0; i < 4; ++i) words[i] = as<U32>(run.quads[first + i][v]);
      transpose_words(words);
      LOWBIT_UNROLL for (int i = 0; i < 4; ++i) run.quads[first + i][v] = as<U8>(words[i]);
    }
  }
}

[[gnu::noinline]] inline PlainChunk unpack_chunk(const ChunkAttention& chunk, const CachedChunk& cached,
                                                 const ChunkEncoding<PlainRun>& encoding, bool as_values) {
  const size_t tile_runs = encoding.group / kRun;
  const size_t tiles = parts_of(chunk.padded_head, encoding.group);
  const PlainChunk plain{reinterpret_cast<PlainRun*>(chunk.scratch), tiles * tile_runs};
  for_tiles(chunk, cached, encoding, [&](size_t strip, size_t tile, const std::byte* bytes, const std::byte* scales) {
    PlainRun* runs = plain.runs + strip * plain.strip_runs + tile * tile_runs;
    encoding.unpack(bytes, runs);
    if (scales != nullptr) scale_runs(runs, tile_runs, scales, 1);
    for (size_t run = 0; run < tile_runs && as_values; ++run) gather_dimensions(runs[run]);
  });
  return plain;
}

template <int kQueries>
[[gnu::noinline]] void score_plain(const ChunkAttention& chunk, const PlainChunk keys, size_t first_query,
                                   SpreadPrefetch& upcoming) {
  constexpr int kVectors = kAttentionVectors<kQueries, kChunk>;
  constexpr size_t kWidth = kVectors * kLanes;
  const size_t head = chunk.padded_head;
  const float* queries = chunk.queries + first_query * head;
  const SlotRange slots(chunk.visible + first_query, kQueries);
  for (size_t slot = slots.begin / kWidth * kWidth; slot < slots.end; slot += kWidth) {
    F32 totals[kQueries][kVectors] = {};
    for (size_t first = 0; first < head; first += kRun) {
      const PlainRun* runs = &keys.at(slot, first);
      upcoming.step();
      LOWBIT_ROLLED for (int quad = 0; quad < kRun / kQuad; ++quad) {
        unroll<kQuad>([&](auto byte) LOWBIT_LAMBDA {
          const auto key = [&](size_t /*dimension*/, int v) LOWBIT_LAMBDA {
            return runs[v / kTileVectors * keys.strip_runs].weight(quad, byte, v % kTileVectors);
          };
          multiply_add(queries + first + quad * kQuad + byte, head, 0, 1, key, totals);
        });
      }
    }
    store_rows(chunk.scores + first_query * kChunk + slot, kChunk, totals);
  }
}

template <int kQueries>
[[gnu::noinline]] void weigh_plain(const ChunkAttention& chunk, const PlainChunk values, size_t first_query,
                                   SpreadPrefetch& upcoming) {
  constexpr int kVectors = kAttentionVectors<kQueries, kHeadBlock>;
  const size_t head = chunk.padded_head;
  const float* weights = chunk.scores + first_query * kChunk;
  const SlotRange slots(chunk.visible + first_query, kQueries);
  for (size_t first = 0; first < head; first += kVectors * kLanes) {
    F32 totals[kQueries][kVectors] = {};
    for (size_t start = slots.begin / kTileRows * kTileRows; start < slots.end; start += kTileRows) {
      const PlainRun& run = values.at(start, first);
      upcoming.step();
      const auto value = [&](size_t row, int v) LOWBIT_LAMBDA {
        const size_t dimension = (kVectors * kLanes < kRun ? first % kRun : 0) + v * kLanes;
        const size_t half = dimension / kFinestFold;
        const auto* codes = reinterpret_cast<const int8_t*>(run.quads[4 * half + row % 4]) + row / 4 * kFinestFold;
        const auto of_row = [&](const FloatTile& tile) LOWBIT_LAMBDA {
          return splat(load<float>(reinterpret_cast<const std::byte*>(tile) + row * sizeof(float)));
        };
        return fma(to_float(load_i8(codes + dimension % kFinestFold)), of_row(run.scales[half]),
                   of_row(run.offsets[half]));
      };
      multiply_add(weights + start, kChunk, larger(slots.begin, start) - start,
                   smaller<size_t>(slots.end - start, kTileRows), value, totals);
    }
    store_rows(chunk.result.outputs + first_query * head + first, head, totals);
  }
}

[[gnu::noinline]] inline void score_packed(const ChunkAttention& chunk, const CachedChunk& keys,
                                           const ChunkEncoding<PlainRun>& encoding) {
  const PlainChunk plain = unpack_chunk(chunk, keys, encoding, false);
  SpreadPrefetch upcoming(keys.next, keys.next_size, chunk.padded_head / kRun * kChunkStrips / 2);
  for_queries(chunk, [&](size_t first, auto queries) { score_plain<queries>(chunk, plain, first, upcoming); });
}

[[gnu::noinline]] inline void weigh_packed(const ChunkAttention& chunk, const CachedChunk& values,
                                           const ChunkEncoding<PlainRun>& encoding) {
  const PlainChunk plain = unpack_chunk(chunk, values, encoding, true);
  SpreadPrefetch upcoming(values.next, values.next_size, chunk.padded_head / kRun * kChunkStrips);
  for_queries(chunk, [&](size_t first, auto queries) { weigh_plain<queries>(chunk, plain, first, upcoming); });
}

// ---- Minifloats, which become a chunk of the f32 cache ----

/// Calls `place(floats, first_slot, codes)` on each vector of slots in each tile: `floats(dimension)` gives what goes
/// into `codes`, their block of the f32 chunk.
template <class Place>
LOWBIT_INLINE CachedChunk decode_chunk(const ChunkAttention& chunk, const CachedChunk& cached,
                                       const ChunkEncoding<FloatTile>& encoding, const Place& place) {
  auto* blocks = reinterpret_cast<CacheBlock<CacheF32>*>(chunk.scratch);
  SpreadPrefetch upcoming(cached.next, cached.next_size, chunk.padded_head / kRun * kChunkStrips);
  for_tiles(chunk, cached, encoding, [&](size_t strip, size_t tile, const std::byte* bytes, const std::byte* scales) {
    upcoming.step();
    FloatTile floats[kRun];
    encoding.unpack(bytes, floats);
    for (int v = 0; v < kTileVectors; ++v) {
      const F32 scale = scales != nullptr ? load<F32>(scales + v * kVectorBytes) : splat(1.0F);
      place([&](int dimension) LOWBIT_LAMBDA { return floats[dimension][v] * scale; }, strip * kTileRows + v * kLanes,
            blocks[tile].codes);
    }
  });
  return {.bytes = chunk.scratch, .size = 0, .has_row_scales = false, .next = chunk.scratch, .next_size = 0};
}

[[gnu::noinline]] inline void score_packed(const ChunkAttention& chunk, const CachedChunk& keys,
                                           const ChunkEncoding<FloatTile>& encoding) {
  const auto place = [](const auto& floats, size_t slot, float* codes) LOWBIT_LAMBDA {
    for (int dimension = 0; dimension < kRun; ++dimension) store(codes + dimension * kChunk + slot, floats(dimension));
  };
  score_keys<CacheF32>(chunk, decode_chunk(chunk, keys, encoding, place));
}

[[gnu::noinline]] inline void weigh_packed(const ChunkAttention& chunk, const CachedChunk& values,
                                           const ChunkEncoding<FloatTile>& encoding) {
  const auto place = [](const auto& floats, size_t slot, float* codes) LOWBIT_LAMBDA {
    for (int first = 0; first < kRun; first += 4) {
      U32 words[4];
      LOWBIT_UNROLL for (int i = 0; i < 4; ++i) words[i] = as<U32>(floats(first + i));
      transpose_words(words);
      LOWBIT_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
        const auto* four = reinterpret_cast<const float*>(&words[lane % 4]) + lane / 4 * 4;
        __builtin_memcpy(codes + (slot + lane) * kHeadBlock + first, four, 4 * sizeof(float));
      }
    }
  };
  weigh_values<CacheF32>(chunk, decode_chunk(chunk, values, encoding, place));
}

template <const Encoding& kEncoding>
constexpr auto kChunkEncodingOf = [] {
  constexpr size_t kTileBytes = PackedTile<kEncoding>::kBytes;
  if constexpr (is_minifloat(kEncoding.element)) {
    return ChunkEncoding<FloatTile>{kEncoding.group, kTileBytes, decode_minifloat_tile<kEncoding>};
  } else {
    return ChunkEncoding<PlainRun>{kEncoding.group, kTileBytes, unpack_plain<kEncoding>};
  }
}();

template <const Encoding& kEncoding>
constexpr CacheReader kPackedReaderOf{
    .score = [](const ChunkAttention& chunk,
                const CachedChunk& keys) { score_packed(chunk, keys, kChunkEncodingOf<kEncoding>); },
    .weigh = [](const ChunkAttention& chunk,
                const CachedChunk& values) { weigh_packed(chunk, values, kChunkEncodingOf<kEncoding>); }};

}  // namespace
}  // namespace lowbit
