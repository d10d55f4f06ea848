#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/kernel.h"

/// The softmax over one chunk of the cache, and the merging of chunks.
namespace lowbit {
namespace {

constexpr int kChunkVectors = kChunk / kLanes;

/// Puts kNoScore in the slots that a query does not see, and returns the largest score of each lane.
LOWBIT_INLINE F32 mask_scores(float* scores, VisibleSlots visible) {
  if (visible.end - visible.begin < int{kChunk}) {
    for (int v = 0; v < kChunkVectors; ++v) {
      const I32 slots = lane_numbers() + v * kLanes;
      const I32 seen = (slots >= int32_t{visible.begin}) & (slots < int32_t{visible.end});
      store(scores + v * kLanes, seen ? load<F32>(scores + v * kLanes) : splat(kNoScore));
    }
  }
  F32 maxima = load<F32>(scores);
  LOWBIT_UNROLL for (int v = 1; v < kChunkVectors; ++v) maxima = kLarger(maxima, load<F32>(scores + v * kLanes));
  return maxima;
}

/// Replaces a query's scores by exp(score - maximum), and returns their LaneSum reduced to one vector.
LOWBIT_INLINE F32 exponentiate(float* scores, float maximum) {
  LaneSum sums;
  LOWBIT_UNROLL for (int v = 0; v < kChunkVectors; ++v) {
    const F32 weights = exp(load<F32>(scores + v * kLanes) - maximum);
    store(scores + v * kLanes, weights);
    sums.parts[v % LaneSum::kVectors] += weights;
  }
  return sums.one_vector();
}

inline void exponentiate_scores(const ChunkAttention& chunk) {
  for (size_t first = 0; first < chunk.query_count; first += kLanes) {
    const size_t count = smaller<size_t>(kLanes, chunk.query_count - first);
    float* scores = chunk.scores + first * kChunk;
    const VisibleSlots* visible = chunk.visible + first;
    F32 by_query[kLanes];
    LOWBIT_UNROLL for (F32& lanes : by_query) lanes = F32{};
    for (size_t q = 0; q < count; ++q) by_query[q] = mask_scores(scores + q * kChunk, visible[q]);
    store(chunk.result.maxima + first, fold_each(by_query, kLarger));
    for (size_t q = 0; q < count; ++q) {
      // A fully masked query has kNoScore everywhere, and its weights must be 0, not exp(0).
      const bool sees_any = visible[q].begin < visible[q].end;
      by_query[q] = exponentiate(scores + q * kChunk, sees_any ? chunk.result.maxima[first + q] : 0);
    }
    store(chunk.result.sums + first, fold_each(by_query, kPlus));
  }
}

inline void merge_softmax(const SoftmaxState& chunk, size_t query_count, size_t padded_head,
                          const SoftmaxState& total) {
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
