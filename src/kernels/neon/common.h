#pragma once

#define LOWBIT_LANES 4
#include <arm_neon.h>

#include "kernels/generic/vector.h"

/// The primitives of every Arm instruction set: all but `dot`.
namespace lowbit {
namespace {

constexpr int kFloatRows = 8;
constexpr int kVectorRegisters = 32;
constexpr size_t kMostStreams = 1;
constexpr int kFactorsPerLoad = kLanes;

LOWBIT_INLINE F32 fma(F32 a, F32 b, F32 c) {
  return vfmaq_f32(c, a, b);
}

LOWBIT_INLINE F32 load_f16(const void* from) {
  return vcvt_f32_f16(load<float16x4_t>(from));
}

LOWBIT_INLINE void store_f16(void* to, F32 values) {
  store(to, vcvt_f16_f32(values));
}

LOWBIT_INLINE void widen_f16(U8 low, U8 high, F32* four) {
  const auto first = as<float16x8_t>(vzip1q_u8(low, high));
  const auto second = as<float16x8_t>(vzip2q_u8(low, high));
  four[0] = vcvt_f32_f16(vget_low_f16(first));
  four[1] = vcvt_high_f32_f16(first);
  four[2] = vcvt_f32_f16(vget_low_f16(second));
  four[3] = vcvt_high_f32_f16(second);
}

LOWBIT_INLINE F32 load_bf16(const void* from) {
  return as<F32>(vshll_n_u16(load<uint16x4_t>(from), 16));
}

LOWBIT_INLINE I32 load_i8(const void* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(vdup_n_u32(load<uint32_t>(from))))));
}

LOWBIT_INLINE U8 load_repeated(const void* from) {
  return load<U8>(from);
}

LOWBIT_INLINE U8 shuffle(U8 table, U8 indices) {
  return vqtbl1q_u8(table, indices);
}

LOWBIT_INLINE void store_i8(void* to, I32 values) {
  store(to, as<I32>(shuffle(as<U8>(values), as<U8>(splat(0x0C080400))))[0]);
}

LOWBIT_INLINE I32 dot_pairs(U16 a, U16 b) {
  const auto x = as<int16x8_t>(a);
  const auto y = as<int16x8_t>(b);
  return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

LOWBIT_INLINE I32 add_pairs(U16 halves) {
  return vpaddlq_s16(as<int16x8_t>(halves));
}

LOWBIT_INLINE U8 count_bits(U8 bytes) {
  return vcntq_u8(bytes);
}

template <int kBy>
LOWBIT_INLINE U8 shift_bits_down(U8 bytes) {
  if constexpr (kBy >= 0) {
    return bytes >> kBy;
  } else {
    return bytes << -kBy;
  }
}

}  // namespace
}  // namespace lowbit
