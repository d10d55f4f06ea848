#pragma once

#include "kernels/simd128/common.h"
// This needs the vector types above.
#include "kernels/generic/software_fma.h"

/// WebAssembly's plain SIMD, which has neither a fused multiply-add nor a product of bytes.
namespace lowbit {
namespace {

LOWBIT_INLINE F32 fma(F32 a, F32 b, F32 c) {
  return software_fma(a, b, c);
}

LOWBIT_INLINE U8 shuffle(U8 table, U8 indices) {
  return as<U8>(wasm_i8x16_swizzle(as<v128_t>(table), as<v128_t>(indices)));
}

template <int kQuadIndex>
LOWBIT_INLINE Partial dot(Partial partial, U8 weights, const int8_t* activations) {
  const v128_t quad = wasm_v128_load32_splat(activations + 4 * kQuadIndex);
  const auto even = as<U16>(wasm_i16x8_shr(wasm_i16x8_shl(quad, 8), 8));
  const auto odd = as<U16>(wasm_i16x8_shr(quad, 8));
  return partial + (as<U16>(weights) & 0xFF) * even + (as<U16>(weights) >> 8) * odd;
}

}  // namespace
}  // namespace lowbit
