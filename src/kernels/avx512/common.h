#pragma once

#define LOWBIT_LANES 16
// gcc 12 warns of the deliberately undefined vectors in its own AVX-512 header.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

#include "kernels/generic/vector.h"

/// The primitives of AVX-512 with or without VNNI: all but `dot`.
namespace lowbit {
namespace {

// 12 integer sums and 12 float ones leave 8 of the 32 registers for operands.
constexpr int kIntegerTokens = 6;
constexpr int kFloatRows = 8;
constexpr int kVectorRegisters = 32;
constexpr size_t kMostStreams = 4;
constexpr int kFactorsPerLoad = 1;

LOWBIT_INLINE F32 fma(F32 a, F32 b, F32 c) {
  return _mm512_fmadd_ps(a, b, c);
}

LOWBIT_INLINE F32 load_f16(const void* from) {
  return _mm512_cvtph_ps(load<__m256i>(from));
}

LOWBIT_INLINE void store_f16(void* to, F32 values) {
  store(to, _mm512_maskz_cvtps_ph(0xFFFF, values, _MM_FROUND_TO_NEAREST_INT));
}

LOWBIT_INLINE void widen_f16(U8 low, U8 high, F32* four) {
  const __m512i first = _mm512_unpacklo_epi8(as<__m512i>(low), as<__m512i>(high));
  const __m512i second = _mm512_unpackhi_epi8(as<__m512i>(low), as<__m512i>(high));
  const __m512i front = _mm512_permutex2var_epi64(first, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), second);
  const __m512i back = _mm512_permutex2var_epi64(first, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), second);
  four[0] = _mm512_cvtph_ps(_mm512_castsi512_si256(front));
  four[1] = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(front, 1));
  four[2] = _mm512_cvtph_ps(_mm512_castsi512_si256(back));
  four[3] = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(back, 1));
}

LOWBIT_INLINE F32 load_bf16(const void* from) {
  return as<F32>(as<U32>(_mm512_cvtepu16_epi32(load<__m256i>(from))) << 16);
}

LOWBIT_INLINE I32 load_i8(const void* from) {
  return as<I32>(_mm512_cvtepi8_epi32(load<__m128i>(from)));
}

LOWBIT_INLINE void store_i8(void* to, I32 values) {
  store(to, _mm512_cvtepi32_epi8(as<__m512i>(values)));
}

LOWBIT_INLINE U8 load_repeated(const void* from) {
  return as<U8>(_mm512_broadcast_i32x4(load<__m128i>(from)));
}

LOWBIT_INLINE U8 shuffle(U8 table, U8 indices) {
  return as<U8>(_mm512_shuffle_epi8(as<__m512i>(table), as<__m512i>(indices)));
}

LOWBIT_INLINE U8 unless_top_bit(U8 repeated, U8 bytes) {
  return shuffle(repeated, bytes);
}

LOWBIT_INLINE I32 dot_pairs(U16 a, U16 b) {
  return as<I32>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
}

LOWBIT_INLINE __m512i broadcast_quad(const int8_t* activations) {
  return _mm512_set1_epi32(load<int32_t>(activations));
}

}  // namespace
}  // namespace lowbit
