#pragma once

#include "kernels/sme/panel.h"

/// Prefill where each run has a scale, with vectors of 512 bits. As in outer_products.h, a row of a tile is a token:
/// tiles 0 and 1 hold a run's sums, and tiles 2 and 3 the float totals. SME2 folds four rows at a time.
namespace lowbit {
namespace {

/// The scale step of docs/internals/arithmetic.md for one group of ZA's vectors: rows r, r + 4, r + 8 and r + 12 of a
/// tile.
LOWBIT_INLINE void fold_rows(uint32_t group, svfloat32_t scales, svfloat32x4_t x_scales) LOWBIT_STREAMING {
  const svbool_t all = svptrue_b32();
  const svfloat32x4_t sums = svcvt_f32(svread_za32_s32_vg1x4(group));
  svmla_za32_vg1x4(group + 2,
                   svcreate4(svmul_x(all, svget4(sums, 0), scales), svmul_x(all, svget4(sums, 1), scales),
                             svmul_x(all, svget4(sums, 2), scales), svmul_x(all, svget4(sums, 3), scales)),
                   x_scales);
}

LOWBIT_INLINE void add_and_fold(const PanelRun* weights, const TileBlock& block) LOWBIT_STREAMING {
  // Hidden from the compiler, two pointers serve every load. Otherwise it would advance one for each.
  const auto* x_scale = reinterpret_cast<const float*>(block.x + kQuadsInRun * block.quad_stride);
  asm("" : "+r"(weights), "+r"(x_scale));
  LOWBIT_UNROLL for (int quad = 0; quad < kQuadsInRun; quad += 2) {
    const svint8x4_t two = svld1_x4(svptrue_c8(), reinterpret_cast<const int8_t*>(weights->quads[quad]));
    add_quad<1>(block, quad, svget4(two, 0), svget4(two, 1));
    add_quad<1>(block, quad + 1, svget4(two, 2), svget4(two, 3));
  }
  const svfloat32x2_t scales = svld1_x2(svptrue_c32(), weights->scales);
  // Rows past the last token read what follows in the block's room, and are never saved.
  LOWBIT_UNROLL for (uint32_t row = 0; row < 4; ++row) {
    const svfloat32x4_t x_scales = svcreate4(svdup_f32(x_scale[row]), svdup_f32(x_scale[row + 4]),
                                             svdup_f32(x_scale[row + 8]), svdup_f32(x_scale[row + 12]));
    fold_rows(4 * row, svget2(scales, 0), x_scales);
    fold_rows(4 * row + 1, svget2(scales, 1), x_scales);
  }
  svzero_mask_za(kSumTiles);
}

[[gnu::noinline]] __arm_locally_streaming __arm_new(LOWBIT_SME_STATE) void stream_grouped_panel(const PanelRun* runs,
                                                                                                const Pass& shared) {
  const Pass pass = shared;
  for (int64_t token = 0; token < pass.tokens; token += used_lanes()) {
    TileBlock block = block_at(pass, token, used_lanes(), 0);
    svzero_za();
    if (pass.first_run > 0) copy_results<2, false>(block, 0);
    LOWBIT_ROLLED for (size_t run = 0; run < pass.runs; ++run, block.next_run()) add_and_fold(runs + run, block);
    copy_results<2, true>(block, 0);
  }
}

}  // namespace
}  // namespace lowbit
