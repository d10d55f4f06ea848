#pragma once

#include "kernels/avx512vnni/primitives.h"

/// AMX instructions as inline assembly, since gcc 12's intrinsics take only literal tile numbers and do not declare the
/// memory they touch. The compiler cannot reorder these with each other or with loads and stores.
namespace lowbit {
namespace {

/// All zeros if the tiles are not configured.
LOWBIT_INLINE void store_tile_config(void* to) {
  asm volatile("sttilecfg (%0)" : : "r"(to) : "memory");
}

/// Also clears every tile.
LOWBIT_INLINE void load_tile_config(const void* from) {
  asm volatile("ldtilecfg (%0)" : : "r"(from) : "memory");
}

LOWBIT_INLINE void release_tiles() {
  asm volatile("tilerelease");
}

template <int kTile>
LOWBIT_INLINE void clear_tile() {
  asm volatile("tilezero %%tmm%c0" : : "n"(kTile));
}

template <int kTile>
LOWBIT_INLINE void load_tile(const void* from, size_t row_bytes) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(row_bytes), "n"(kTile) : "memory");
}

/// `load_tile` with a non-temporal hint, for rows that should not evict others from L1.
template <int kTile>
LOWBIT_INLINE void stream_tile(const void* from, size_t row_bytes) {
  asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(row_bytes), "n"(kTile) : "memory");
}

template <int kTile>
LOWBIT_INLINE void store_tile(void* to, size_t row_bytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(row_bytes), "n"(kTile) : "memory");
}

/// sums[token][output] += Σ codes[token][quad][i] * weights[quad][output][i], where codes are signed bytes.
template <int kSums, int kCodes, int kWeights, class Weight = int8_t>
LOWBIT_INLINE void multiply_tiles() {
  if constexpr (Weight(-1) < 0) {  // NOLINT(bugprone-branch-clone): the mnemonics differ.
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(kSums), "n"(kCodes), "n"(kWeights));
  } else {
    asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(kSums), "n"(kCodes), "n"(kWeights));
  }
}

}  // namespace
}  // namespace lowbit
