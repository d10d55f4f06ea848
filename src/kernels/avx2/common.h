#pragma once

#define LOWBIT_LANES 8
#include <immintrin.h>

#include "kernels/generic/vector.h"

/// The primitives of AVX2 with or without VNNI: all but `dot` and its block of tokens.
namespace lowbit {
namespace {

constexpr int kFloatRows = 6;
constexpr int kVectorRegisters = 16;
constexpr size_t kMostStreams = 4;
constexpr int kFactorsPerLoad = 1;

LOWBIT_INLINE F32 fma(F32 a, F32 b, F32 c) {
  return _mm256_fmadd_ps(a, b, c);
}

LOWBIT_INLINE F32 load_f16(const void* from) {
  return _mm256_cvtph_ps(load<__m128i>(from));
}

LOWBIT_INLINE void store_f16(void* to, F32 values) {
  store(to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

LOWBIT_INLINE void widen_f16(U8 low, U8 high, F32* four) {
  const __m256i first = _mm256_unpacklo_epi8(as<__m256i>(low), as<__m256i>(high));
  const __m256i second = _mm256_unpackhi_epi8(as<__m256i>(low), as<__m256i>(high));
  four[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(first));
  four[1] = _mm256_cvtph_ps(_mm256_castsi256_si128(second));
  four[2] = _mm256_cvtph_ps(_mm256_extracti128_si256(first, 1));
  four[3] = _mm256_cvtph_ps(_mm256_extracti128_si256(second, 1));
}

LOWBIT_INLINE F32 load_bf16(const void* from) {
  return as<F32>(as<U32>(_mm256_cvtepu16_epi32(load<__m128i>(from))) << 16);
}

LOWBIT_INLINE I32 load_i8(const void* from) {
  return as<I32>(_mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
}

LOWBIT_INLINE U8 load_repeated(const void* from) {
  return as<U8>(_mm256_broadcastsi128_si256(load<__m128i>(from)));
}

LOWBIT_INLINE U8 shuffle(U8 table, U8 indices) {
  return as<U8>(_mm256_shuffle_epi8(as<__m256i>(table), as<__m256i>(indices)));
}

LOWBIT_INLINE U8 unless_top_bit(U8 repeated, U8 bytes) {
  return shuffle(repeated, bytes);
}

LOWBIT_INLINE void store_i8(void* to, I32 values) {
  const auto gathered = as<__m256i>(shuffle(as<U8>(values), as<U8>(splat(0x0C080400))));
  const __m128i both_halves =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(gathered), _mm256_extracti128_si256(gathered, 1));
  _mm_storel_epi64(static_cast<__m128i*>(to), both_halves);
}

LOWBIT_INLINE I32 dot_pairs(U16 a, U16 b) {
  return as<I32>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
}

LOWBIT_INLINE __m256i broadcast_quad(const int8_t* activations) {
  return as<__m256i>(_mm256_set1_ps(load<float>(activations)));
}

}  // namespace
}  // namespace lowbit
