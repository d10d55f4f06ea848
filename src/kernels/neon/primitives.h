#pragma once

#include "kernels/neon/common.h"

/// Armv8.0, which has no dot product. `smlal` widens half a vector of products to 16 bits, so a Partial is two vectors,
/// and their neighbours are added when it is drained.
namespace lowbit {
namespace {

constexpr Dot kDot = Dot::unsigned_into_pairs;

struct Partial {
  U16 start{};
  int16x8_t low{};
  int16x8_t high{};
};

LOWBIT_INLINE U16 sums_of(const Partial& partial) {
  return as<U16>(vpaddq_s16(partial.low, partial.high)) + partial.start;
}

/// No operand of this kind of dot product reaches 128, so it is the same number when signed.
template <int kQuadIndex>
LOWBIT_INLINE Partial dot(const Partial& partial, U8 weights, const int8_t* activations) {
  const auto quad = as<int8x16_t>(splat(load<int32_t>(activations + 4 * kQuadIndex)));
  const auto operands = as<int8x16_t>(weights);
  return {partial.start, vmlal_s8(partial.low, vget_low_s8(operands), vget_low_s8(quad)),
          vmlal_high_s8(partial.high, operands, quad)};
}

}  // namespace
}  // namespace lowbit
