#pragma once

#define LOWBIT_LANES 4
#include <wasm_simd128.h>

#include "base/float16.h"
#include "kernels/generic/vector.h"

/// The primitives of WebAssembly with or without relaxed SIMD: all but `fma`, `shuffle` and `dot`. The engine maps
/// vectors to the host's registers, of which x86 has the fewest.
namespace lowbit {
namespace {

constexpr int kIntegerTokens = 4;
constexpr int kFloatRows = 4;
constexpr int kVectorRegisters = 16;
constexpr size_t kMostStreams = 1;
constexpr int kFactorsPerLoad = 1;

constexpr Dot kDot = Dot::unsigned_into_pairs;
using Partial = U16;

/// The f16 in the high half of each lane. Moving the fields down and scaling by 2^112 converts all but infinity and
/// NaN.
LOWBIT_INLINE F32 from_high_f16(U32 halves) {
  const F32 scaled = as<F32>((as<I32>(halves) >> 3) & static_cast<int32_t>(0x8FFFE000)) * 0x1p112F;
  const I32 is_special = (as<I32>(halves) & 0x7C000000) == 0x7C000000;
  return as<F32>(as<I32>(scaled) | (is_special & 0x7F800000));
}

LOWBIT_INLINE F32 load_bf16(const void* from) {
  return as<F32>(as<U32>(wasm_u32x4_load16x4(from)) << 16);
}

LOWBIT_INLINE F32 load_f16(const void* from) {
  return from_high_f16(as<U32>(load_bf16(from)));
}

inline void store_f16(void* to, F32 values) {
  uint16_t halves[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) halves[lane] = f32_to_f16(values[lane]);
  __builtin_memcpy(to, halves, sizeof halves);
}

LOWBIT_INLINE void widen_f16(U8 low, U8 high, F32* four) {
  const U16 eights[] = {
      as<U16>(__builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)),
      as<U16>(__builtin_shufflevector(low, high, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31))};
  LOWBIT_UNROLL for (int i = 0; i < 2; ++i) {
    four[2 * i] = from_high_f16(as<U32>(__builtin_shufflevector(U16{}, eights[i], 0, 8, 1, 9, 2, 10, 3, 11)));
    four[2 * i + 1] = from_high_f16(as<U32>(__builtin_shufflevector(U16{}, eights[i], 4, 12, 5, 13, 6, 14, 7, 15)));
  }
}

LOWBIT_INLINE I32 load_i8(const void* from) {
  return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(from)));
}

LOWBIT_INLINE void store_i8(void* to, I32 values) {
  const auto bytes = as<U8>(values);
  store(to, as<I32>(__builtin_shufflevector(bytes, bytes, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))[0]);
}

LOWBIT_INLINE U8 load_repeated(const void* from) {
  return load<U8>(from);
}

LOWBIT_INLINE I32 dot_pairs(U16 a, U16 b) {
  return wasm_i32x4_dot_i16x8(as<v128_t>(a), as<v128_t>(b));
}

LOWBIT_INLINE I32 add_pairs(U16 halves) {
  return wasm_i32x4_extadd_pairwise_i16x8(as<v128_t>(halves));
}

}  // namespace
}  // namespace lowbit
