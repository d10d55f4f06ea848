#pragma once

// Tests build these primitives at other widths, and with the other kinds of dot product, to try every instruction
// set's tiling on any CPU.
#ifndef LOWBIT_LANES
#define LOWBIT_LANES 4
#define LOWBIT_PORTABLE_DOT unsigned_into_pairs
#define LOWBIT_PORTABLE_TOKENS 3
#define LOWBIT_PORTABLE_FLOAT_ROWS 4
#endif

#include <type_traits>

#include "base/float16.h"
#include "kernels/generic/software_fma.h"

namespace lowbit {
namespace {

constexpr Dot kDot = Dot::LOWBIT_PORTABLE_DOT;
constexpr int kIntegerTokens = LOWBIT_PORTABLE_TOKENS;
constexpr int kFloatRows = LOWBIT_PORTABLE_FLOAT_ROWS;
constexpr int kVectorRegisters = 16;
constexpr size_t kMostStreams = 4;
constexpr int kFactorsPerLoad = 1;

using Partial = std::conditional_t<kDot == Dot::unsigned_into_pairs, U16, I32>;
using I16 [[gnu::vector_size(kVectorBytes)]] = int16_t;
using Halves [[gnu::vector_size(kLanes * 2)]] = uint16_t;
using Bytes [[gnu::vector_size(kLanes)]] = int8_t;

#if defined(__FP_FAST_FMAF) || defined(__ARM_FEATURE_FMA)
inline F32 fma(F32 a, F32 b, F32 c) {
  for (int lane = 0; lane < kLanes; ++lane) c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
  return c;
}
#else
[[gnu::noinline]] inline F32 fma(F32 a, F32 b, F32 c) {
  return software_fma(a, b, c);
}
#endif

inline F32 load_f16(const void* from) {
  const auto halves = load<Halves>(from);
  F32 values{};
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = f16_to_f32(halves[lane]);
  return values;
}

inline void store_f16(void* to, F32 values) {
  Halves halves{};
  for (int lane = 0; lane < kLanes; ++lane) halves[lane] = f32_to_f16(values[lane]);
  store(to, halves);
}

[[gnu::noinline]] inline void widen_f16(U8 low, U8 high, F32* four) {
  for (int i = 0; i < kVectorBytes; ++i) four[i / kLanes][i % kLanes] = f16_to_f32(low[i] | high[i] << 8);
}

inline F32 load_bf16(const void* from) {
  return as<F32>(__builtin_convertvector(load<Halves>(from), U32) << 16);
}

inline I32 load_i8(const void* from) {
  return __builtin_convertvector(load<Bytes>(from), I32);
}

inline void store_i8(void* to, I32 values) {
  store(to, __builtin_convertvector(values, Bytes));
}

inline U8 load_repeated(const void* from) {
  uint8_t bytes[kVectorBytes];
  for (int at = 0; at < kVectorBytes; at += 16) __builtin_memcpy(bytes + at, from, 16);
  return load<U8>(bytes);
}

[[gnu::noinline]] inline U8 shuffle(U8 table, U8 indices) {
  U8 picked{};
  for (int i = 0; i < kVectorBytes; ++i) picked[i] = indices[i] < 0x80 ? table[(i & ~15) + (indices[i] & 15)] : 0;
  return picked;
}

LOWBIT_INLINE I32 dot_pairs(U16 a, U16 b) {
  const auto low = [](U16 pairs) { return as<I32>(as<U32>(pairs) << 16) >> 16; };
  const auto high = [](U16 pairs) { return as<I32>(pairs) >> 16; };
  return low(a) * low(b) + high(a) * high(b);
}

template <int kQuadIndex, class Sum>
LOWBIT_INLINE Sum dot(Sum partial, U8 weights, const int8_t* activations) {
  const auto even = [](U16 bytes) { return as<U16>(as<I16>(bytes << 8) >> 8); };
  const auto odd = [](U16 bytes) { return as<U16>(as<I16>(bytes) >> 8); };
  const auto a = as<U16>(splat(load<int32_t>(activations + 4 * kQuadIndex)));
  const auto w = as<U16>(weights);
  if constexpr (kDot == Dot::unsigned_into_pairs) {
    return partial + (w & 0xFF) * even(a) + (w >> 8) * odd(a);
  } else if constexpr (kDot == Dot::unsigned_into_lane) {
    return partial + dot_pairs(w & 0xFF, even(a)) + dot_pairs(w >> 8, odd(a));
  } else {
    return partial + dot_pairs(even(w), even(a)) + dot_pairs(odd(w), odd(a));
  }
}

}  // namespace
}  // namespace lowbit
