#pragma once

#include "kernels/dotprod/panel.h"

namespace lowbit {
namespace {

/// The Shape of `sdot` by element. A vector of sums is four outputs of one token, the same order as in a tile.
struct SdotShape {
  static constexpr int kStep = 16;
  static constexpr int kTokensInVector = 1;
  static constexpr size_t kLeastTokens = 16;

  /// Two registers for each token's sums, two for its totals if they are needed all the time, and one for its codes.
  static constexpr int tokens(bool whole_row, bool nested) { return whole_row ? 8 : nested ? 6 : 4; }

  LOWBIT_INLINE static void arrange(U8 (& /*quads*/)[4][kTileVectors]) {}

  template <bool kNested, int kTokens>
  LOWBIT_INLINE static void add(I32 (&sums)[kTokens][kTileVectors], const U8 (&operands)[4][kTileVectors],
                                const int8_t (&codes)[kTokens][kStep]) {
    unroll<4>([&](auto quad) LOWBIT_LAMBDA {
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[t][v] =
            dot<quad>(sums[t][v], operands[quad][v], codes[t]);
      }
    });
  }

  LOWBIT_INLINE static U32 spread(U32 four, int /*part*/) { return four; }

  template <class Sums>
  LOWBIT_INLINE static void transpose(Sums& /*sums*/) {}
};

}  // namespace
}  // namespace lowbit
