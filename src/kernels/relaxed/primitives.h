#pragma once

#include "kernels/simd128/common.h"

/// WebAssembly's relaxed SIMD. Its instructions may differ between hosts, and each is used only where they cannot, but
/// for `fma`, which isa.cpp probes.
namespace lowbit {
namespace {

LOWBIT_INLINE F32 fma(F32 a, F32 b, F32 c) {
  return as<F32>(wasm_f32x4_relaxed_madd(as<v128_t>(a), as<v128_t>(b), as<v128_t>(c)));
}

/// Hosts differ on the indices from 16 to 127, which no kernel uses.
LOWBIT_INLINE U8 shuffle(U8 table, U8 indices) {
  return as<U8>(wasm_i8x16_relaxed_swizzle(as<v128_t>(table), as<v128_t>(indices)));
}

/// Hosts differ on a weight of 128 or more, and on a sum that overflows. Dot::unsigned_into_pairs has neither.
template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  const v128_t quad = wasm_v128_load32_splat(activations + 4 * kQuadIndex);
  return partial + as<U16>(wasm_i16x8_relaxed_dot_i8x16_i7x16(quad, as<v128_t>(weights)));
}

}  // namespace
}  // namespace lowbit
