#pragma once

#include "kernels/neon/common.h"

namespace lowbit {
namespace {

constexpr Dot kDot = Dot::signed_into_lane;
using Partial = I32;

template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  return vdotq_laneq_s32(partial, as<int8x16_t>(weights), vld1q_s8(activations), kQuadIndex);
}

}  // namespace
}  // namespace lowbit
