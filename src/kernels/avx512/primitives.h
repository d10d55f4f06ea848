#pragma once

#include "kernels/avx512/common.h"

namespace lowbit {
namespace {

constexpr Dot kDot = Dot::unsigned_into_pairs;
using Partial = U16;

LOWBIT_INLINE U32 pinned(U32 words) {
  asm("" : "+v"(words));
  return words;
}

template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  partial += as<U16>(_mm512_maddubs_epi16(as<__m512i>(weights), broadcast_quad(activations + 4 * kQuadIndex)));
  // Left free to reorder these additions, compilers do all the multiplications first and spill the products.
  asm("" : "+v"(partial));
  return partial;
}

}  // namespace
}  // namespace lowbit
