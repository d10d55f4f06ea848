#pragma once

#include "kernels/avx2/common.h"

namespace lowbit {
namespace {

// Of 16 registers, 2 hold weights and 2 or more are needed for a broadcast and its products.
constexpr int kIntegerTokens = 4;

constexpr Dot kDot = Dot::unsigned_into_pairs;
using Partial = U16;

LOWBIT_INLINE U32 pinned(U32 words) {
  asm("" : "+x"(words));
  return words;
}

template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  partial += as<U16>(_mm256_maddubs_epi16(as<__m256i>(weights), broadcast_quad(activations + 4 * kQuadIndex)));
  // Left free to reorder these additions, compilers do all the multiplications first and spill the products.
  asm("" : "+x"(partial));
  return partial;
}

}  // namespace
}  // namespace lowbit
