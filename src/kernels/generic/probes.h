#pragma once

#include "kernels/generic/caching.h"
#include "kernels/kernel.h"

/// The loops behind `Probes`.
namespace lowbit {
namespace {

/// An optimization barrier: the compiler must assume that `value` is read and written.
template <class T>
LOWBIT_INLINE void obscure(T& value) {
  asm volatile("" : "+m"(value));
}

inline uint32_t probe_reads(const std::byte* bytes, size_t count, const MemoryAccess& access) {
  const size_t streams = access.streams;
  const size_t distance = access.prefetch_bytes;
  constexpr size_t kTurn = 4 * kCacheLine;
  const size_t length = count / streams / kTurn * kTurn;
  U32 sums{};
  for (const std::byte* first = bytes; first < bytes + length; first += kTurn) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const std::byte* from = first + stream * length;
      if (distance != 0) prefetch<kTurn>(from + distance);
      LOWBIT_UNROLL for (size_t i = 0; i < kTurn; i += kVectorBytes) sums += load<U32>(from + i);
    }
  }
  return fold(sums, kPlus);
}

/// Runs `dot` on a register tile of the kernels' shape, with no unpacking and no scales.
inline size_t probe_dots(size_t rounds) {
  constexpr int kQuads = 16;
  struct {
    U8 weights[kQuads][kTileVectors];
    int8_t activations[kIntegerTokens][kQuads * kQuad];
    decltype(sums_of(Partial{})) sums[kIntegerTokens][kTileVectors];
  } memory{};
  for (size_t round = 0; round < rounds; ++round) {
    obscure(memory);
    Partial partials[kIntegerTokens][kTileVectors] = {};
    unroll<kQuads>([&](auto quad) LOWBIT_LAMBDA {
      LOWBIT_UNROLL for (int t = 0; t < kIntegerTokens; ++t) {
        const int8_t* sixteen = memory.activations[t] + quad / 4 * 16;
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          partials[t][v] = dot<quad % 4>(partials[t][v], memory.weights[quad][v], sixteen);
        }
      }
    });
    LOWBIT_UNROLL for (int t = 0; t < kIntegerTokens; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) memory.sums[t][v] = sums_of(partials[t][v]);
    }
  }
  return rounds * kIntegerTokens * kTileRows * kQuads * kQuad;
}

inline size_t probe_fmas(size_t rounds) {
  // Enough independent sums to hide the latency.
  constexpr int kChains = kVectorRegisters * 3 / 4;
  F32 start[kChains] = {};
  F32 factor{};
  obscure(start);
  obscure(factor);
  F32 sums[kChains];
  unroll<kChains>([&](auto i) LOWBIT_LAMBDA { sums[i] = start[i]; });
  for (size_t round = 0; round < rounds; ++round) {
    unroll<kChains>([&](auto i) LOWBIT_LAMBDA { sums[i] = fma(factor, factor, sums[i]); });
  }
  F32 total{};
  unroll<kChains>([&](auto i) LOWBIT_LAMBDA { total += sums[i]; });
  obscure(total);
  return rounds * kChains * kLanes;
}

}  // namespace
}  // namespace lowbit
