#pragma once

#include "kernels/neon/common.h"

/// Armv8.0, which has no dot product. `smlal` widens half a vector of products to 16 bits, so a Partial is two vectors,
/// and their neighbours are added when it is drained.
namespace lowbit {
namespace {

// Each token takes 4 registers for its products, 2 for its totals and 1 for its activations.
constexpr int kIntegerTokens = 3;

constexpr Dot kDot = Dot::unsigned_into_pairs;

struct Partial {
  U16 start{};
  int16x8_t low{};
  int16x8_t high{};
};

LOWBIT_INLINE U16 sums_of(const Partial& partial) {
  return as<U16>(vpaddq_s16(partial.low, partial.high)) + partial.start;
}

/// With Dot::unsigned_into_pairs every weight operand is below 128, so `smlal` can read it as signed.
template <int kQuadIndex>
LOWBIT_INLINE Partial dot(const Partial& partial, U8 weights, const int8_t* activations) {
  auto quad = as<int8x16_t>(vdupq_laneq_s32(load<int32x4_t>(activations), kQuadIndex));
  // A compiler that sees two equal halves gives up `smlal2`, and moves the upper half of the weights down instead.
  asm("" : "+w"(quad));
  const auto operands = as<int8x16_t>(weights);
  return {partial.start, vmlal_s8(partial.low, vget_low_s8(operands), vget_low_s8(quad)),
          vmlal_high_s8(partial.high, operands, quad)};
}

}  // namespace
}  // namespace lowbit
