#pragma once

#include <arm_sme.h>

#include "kernels/sme/pass.h"

/// Products on SME's four tiles of 32-bit sums, in which a row is a token and a column an output. `smopa` adds a quad
/// of inputs to a whole tile.
///
/// A streaming core may lack NEON, and any other may lack SVE. So this code calls nothing of the generic kernels, and
/// is built without SVE, which keeps the compiler from using it elsewhere. LOWBIT_SME_STATE names the arrays it uses.
///
/// Weights come from a class with kQuadsInWord; `quads(run, word, output)`, that many vectors of signed integers for
/// the outputs from `output` on; and `scales(run, output)`.
#if defined(__ARM_FEATURE_SVE)
#error "With SVE, this file would fail on a CPU that has only SME"
#endif
#define LOWBIT_STREAMING __arm_streaming __arm_inout(LOWBIT_SME_STATE)

namespace lowbit {
namespace {

/// The number of 32-bit lanes in use. It is capped at 512 bits, the longest of any CPU, to bound the block sizes.
LOWBIT_INLINE int64_t used_lanes() __arm_streaming {
  return svcntw() < 16 ? static_cast<int64_t>(svcntw()) : 16;
}

/// A predicate for the first `count` lanes. `count` may be negative.
LOWBIT_INLINE svbool_t first_lanes(int64_t count) __arm_streaming {
  return svwhilelt_b32(int64_t{0}, count < used_lanes() ? count : used_lanes());
}

/// Up to two vectors of tokens by two of outputs.
struct TileBlock {
  const std::byte* x;  ///< The first token's first quad.
  size_t quad_stride;
  int64_t tokens;
  int64_t output;
  int64_t outputs;
  float* y;
  size_t y_stride;

  /// A quad of inputs, for one vector of tokens. Lanes past the last token are zeros.
  LOWBIT_INLINE svint8_t quad(int index, int vector) const __arm_streaming {
    const auto* words = reinterpret_cast<const int32_t*>(x + index * quad_stride) + vector * used_lanes();
    return svreinterpret_s8(svld1(first_lanes(tokens - vector * used_lanes()), words));
  }

  LOWBIT_INLINE float scale(int64_t token) const __arm_streaming {
    return reinterpret_cast<const float*>(x + kQuadsInRun * quad_stride)[token];
  }

  LOWBIT_INLINE void next_run() __arm_streaming { x += (kQuadsInRun + 1) * quad_stride; }
};

/// Up to `height` tokens from `token` on, which lie in one block of the prepared input.
LOWBIT_INLINE TileBlock block_at(const Pass& pass, int64_t token, int64_t height, int64_t output) __arm_streaming {
  constexpr auto kBlock = static_cast<int64_t>(kBlockTokens);
  const int64_t first = token / kBlock * kBlock;
  const int64_t size = pass.tokens - first < kBlock ? pass.tokens - first : kBlock;
  const std::byte* runs = pass.prepared + first * pass.token_bytes + pass.first_run * kRunBytesPerToken * size;
  return {.x = runs + (token - first) * kQuad,
          .quad_stride = static_cast<size_t>(size * kQuad),
          .tokens = pass.tokens - token < height ? pass.tokens - token : height,
          .output = output,
          .outputs = pass.outputs - output,
          .y = pass.y + token * pass.y_stride + output,
          .y_stride = pass.y_stride};
}

/// Copies the results of one vector of tokens from the tiles kTile and kTile + 1 to y, or the other way.
template <int kTile, bool kSaves>
LOWBIT_INLINE void copy_results(const TileBlock& block, int vector) LOWBIT_STREAMING {
  const int64_t lanes = used_lanes();
  const svbool_t left = first_lanes(block.outputs);
  const svbool_t right = first_lanes(block.outputs - lanes);
  for (uint32_t row = 0; row < lanes && vector * lanes + row < block.tokens; ++row) {
    float* y = block.y + (vector * lanes + row) * block.y_stride;
    if constexpr (kSaves) {
      svst1_hor_za32(kTile, row, left, y);
      svst1_hor_za32(kTile + 1, row, right, y + lanes);
    } else {
      svld1_hor_za32(kTile, row, left, y);
      svld1_hor_za32(kTile + 1, row, right, y + lanes);
    }
  }
}

template <int kTokenVectors>
LOWBIT_INLINE void add_quad(const TileBlock& block, int index, svint8_t left, svint8_t right) LOWBIT_STREAMING {
  const svbool_t all = svptrue_b8();
  const svint8_t upper = block.quad(index, 0);
  svmopa_za32_m(0, all, all, upper, left);
  svmopa_za32_m(1, all, all, upper, right);
  if constexpr (kTokenVectors == 2) {
    const svint8_t lower = block.quad(index, 1);
    svmopa_za32_m(2, all, all, lower, left);
    svmopa_za32_m(3, all, all, lower, right);
  }
}

template <int kTokenVectors, class Weights>
LOWBIT_INLINE void add_run(const Weights& weights, size_t run, const TileBlock& block) LOWBIT_STREAMING {
  constexpr int kQuads = Weights::kQuadsInWord;
  LOWBIT_UNROLL for (int word = 0; word < kQuadsInRun / kQuads; ++word) {
    const svint8x4_t left = weights.quads(run, word, block.output);
    const svint8x4_t right = weights.quads(run, word, block.output + used_lanes());
    add_quad<kTokenVectors>(block, word * kQuads, svget4(left, 0), svget4(right, 0));
    if (kQuads > 1) add_quad<kTokenVectors>(block, word * kQuads + 1, svget4(left, 1), svget4(right, 1));
    if (kQuads > 2) add_quad<kTokenVectors>(block, word * kQuads + 2, svget4(left, 2), svget4(right, 2));
    if (kQuads > 3) add_quad<kTokenVectors>(block, word * kQuads + 3, svget4(left, 3), svget4(right, 3));
  }
}

/// The fast path: a whole row is one integer sum, so the sums stay in ZA until the end of the pass.
template <int kTokenVectors, class Weights>
LOWBIT_INLINE void sum_whole_rows(const Weights& weights, const Pass& pass, TileBlock block) LOWBIT_STREAMING {
  svzero_za();
  if (pass.first_run > 0) {
    copy_results<0, false>(block, 0);
    if (kTokenVectors == 2) copy_results<2, false>(block, 1);
  }
  LOWBIT_ROLLED for (size_t run = 0; run < pass.runs; ++run, block.next_run())
      add_run<kTokenVectors>(weights, run, block);
  copy_results<0, true>(block, 0);
  if (kTokenVectors == 2) copy_results<2, true>(block, 1);
}

/// Scales one token's sums in tile kTile, and adds them to its totals in tile kTile + 2, as in
/// docs/internals/arithmetic.md.
template <int kTile>
LOWBIT_INLINE void fold_row(uint32_t token, svfloat32_t scales, float x_scale) LOWBIT_STREAMING {
  const svbool_t all = svptrue_b32();
  const svfloat32_t sums = svcvt_f32_x(all, svread_hor_za32_m(svundef_s32(), all, kTile, token));
  const svfloat32_t totals = svread_hor_za32_m(svundef_f32(), all, kTile + 2, token);
  svwrite_hor_za32_m(kTile + 2, token, all, svmla_x(all, totals, svmul_x(all, sums, scales), x_scale));
}

/// Tiles 0 and 1. A mask counts the eight 64-bit tiles, of which 32-bit tile i is i and i + 4.
constexpr uint64_t kSumTiles = 0b0011'0011;

/// Each run has a scale, so it is summed in tiles 0 and 1 and drained into tiles 2 and 3.
template <class Weights>
LOWBIT_INLINE void sum_groups(const Weights& weights, const Pass& pass, TileBlock block) LOWBIT_STREAMING {
  svzero_za();
  if (pass.first_run > 0) copy_results<2, false>(block, 0);
  LOWBIT_ROLLED for (size_t run = 0; run < pass.runs; ++run, block.next_run()) {
    add_run<1>(weights, run, block);
    const svfloat32_t left = weights.scales(run, block.output);
    const svfloat32_t right = weights.scales(run, block.output + used_lanes());
    for (uint32_t token = 0; token < block.tokens; ++token) {
      fold_row<0>(token, left, block.scale(token));
      fold_row<1>(token, right, block.scale(token));
    }
    svzero_mask_za(kSumTiles);
  }
  copy_results<2, true>(block, 0);
}

/// Computes one Pass. kTokenVectors can be 2 only with kWholeRow, since otherwise two tiles hold the totals.
template <bool kWholeRow, int kTokenVectors, class Weights>
LOWBIT_INLINE void run_pass(const Weights& weights, const Pass& pass) LOWBIT_STREAMING {
  const int64_t height = kTokenVectors * used_lanes();
  for (int64_t token = 0; token < pass.tokens; token += height) {
    for (int64_t output = 0; output < pass.outputs; output += 2 * used_lanes()) {
      const TileBlock block = block_at(pass, token, height, output);
      if constexpr (kWholeRow) {
        sum_whole_rows<kTokenVectors>(weights, pass, block);
      } else {
        sum_groups(weights, pass, block);
      }
    }
  }
}

}  // namespace
}  // namespace lowbit
