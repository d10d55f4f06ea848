#pragma once

#include "kernels/avx2/common.h"

namespace lowbit {
namespace {

// Two ports with a latency of 5 need 10 accumulators in flight. 12 leave registers for 2 weights and a broadcast. The
// float totals, which change once in 8 steps, stay in memory.
constexpr int kIntegerTokens = 6;

constexpr Dot kDot = Dot::unsigned_into_lane;
using Partial = I32;

template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  const __m256i quad = broadcast_quad(activations + 4 * kQuadIndex);
  // With the intrinsic, gcc copies sums between registers and has one too few.
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(partial) : "x"(weights), "x"(quad));
  return partial;
}

LOWBIT_INLINE I32 add_dot_pairs(I32 sums, U16 a, U16 b) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
}

}  // namespace
}  // namespace lowbit
