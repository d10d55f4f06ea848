#pragma once

#include "kernels/neon/common.h"

namespace lowbit {
namespace {

// Each token holds a register of activations beside its 2 integer and 2 float sums.
constexpr int kIntegerTokens = 4;

constexpr Dot kDot = Dot::signed_into_lane;
using Partial = I32;

template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  return vdotq_laneq_s32(partial, as<int8x16_t>(weights), vld1q_s8(activations), kQuadIndex);
}

}  // namespace
}  // namespace lowbit
