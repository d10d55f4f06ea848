#pragma once

#include "kernels/dotprod/panel.h"

namespace lowbit {
namespace {

/// `smmla`, whose sums are two tokens by two outputs: [t0 r0, t0 r1, t1 r0, t1 r1]. In sums[2 * pair + half][vector],
/// `half` picks two of that vector's four outputs. They keep this shape until they are saved.
struct SmmlaShape {
  static constexpr int kStep = 8;
  static constexpr int kTokensInVector = 2;
  static constexpr size_t kLeastTokens = 6;

  /// With fewer tokens, a six-wide core cannot load the operands as fast as it multiplies them.
  static constexpr int tokens(bool whole_row, bool /*nested*/) { return whole_row ? 12 : 6; }

  LOWBIT_INLINE static void arrange(U8 (&quads)[2][kTileVectors]) {
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const auto first = as<U32>(quads[0][v]);
      const auto second = as<U32>(quads[1][v]);
      quads[0][v] = as<U8>(vzip1q_u32(first, second));
      quads[1][v] = as<U8>(vzip2q_u32(first, second));
    }
  }

  /// With sub-groups there is so little arithmetic per load that dispatch is the bottleneck. Loading one register is
  /// one micro-op, and loading n at once is n + 1. The loads are volatile so that the compiler cannot merge them.
  template <bool kNested, int kTokens>
  LOWBIT_INLINE static void add(I32 (&sums)[kTokens][kTileVectors], const U8 (&operands)[2][kTileVectors],
                                const int8_t (&codes)[kTokens][kStep]) {
    using Vector [[gnu::may_alias, gnu::aligned(1)]] = int8x16_t;
    const auto load_alone = [](const void* from)
                                LOWBIT_LAMBDA -> int8x16_t { return *static_cast<const volatile Vector*>(from); };
    int8x16x4_t weights = vld1q_s8_x4(reinterpret_cast<const int8_t*>(operands));
    LOWBIT_UNROLL for (int i = 0; i < 4 && kNested; ++i) weights.val[i] = load_alone(&operands[i / 2][i % 2]);
    LOWBIT_UNROLL for (int t = 0; t < kTokens; t += 2) {
      const int8x16_t pair = load_alone(codes[t]);
      LOWBIT_UNROLL for (int i = 0; i < 4; ++i) sums[t + i / 2][i % 2] =
          vmmlaq_s32(sums[t + i / 2][i % 2], pair, weights.val[i]);
    }
  }

  LOWBIT_INLINE static U32 spread(U32 four, int half) {
    return half == 0 ? __builtin_shufflevector(four, four, 0, 1, 0, 1)
                     : __builtin_shufflevector(four, four, 2, 3, 2, 3);
  }

  template <int kTokens, class Vector>
  LOWBIT_INLINE static void transpose(Vector (&sums)[kTokens][kTileVectors]) {
    LOWBIT_UNROLL for (int t = 0; t < kTokens; t += 2) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const Vector first = sums[t][v];
        sums[t][v] = __builtin_shufflevector(first, sums[t + 1][v], 0, 1, 4, 5);
        sums[t + 1][v] = __builtin_shufflevector(first, sums[t + 1][v], 2, 3, 6, 7);
      }
    }
  }
};

}  // namespace
}  // namespace lowbit
