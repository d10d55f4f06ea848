#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <immintrin.h>

/// An AVX2 kernel for Q4_0 as GGUF stores it, with the arithmetic of docs/internals/arithmetic.md. A block is an f16
/// scale and 16 bytes, whose low nibbles are codes 0 to 15 and whose high nibbles are the rest.
namespace lowbit::row_major {

inline constexpr size_t kBlockValues = 32;
inline constexpr size_t kBlockBytes = 18;
inline constexpr size_t kRows = 8;
inline constexpr size_t kMostTokens = 8;

struct ActivationBlock {
  int8_t codes[kBlockValues];
  int32_t zero_term;  ///< -8 times the sum of the codes, which lets the weights stay unsigned.
  float scale;
};

inline std::vector<ActivationBlock> quantize(const std::vector<float>& x) {
  std::vector<ActivationBlock> blocks(x.size() / kBlockValues);
  const float* values = x.data();
  for (ActivationBlock& block : blocks) {
    float largest = 0;
    for (size_t i = 0; i < kBlockValues; ++i) largest = std::max(largest, std::abs(values[i]));
    block.scale = largest / 127;
    const float to_code = largest > 0x1p-100F ? 127 / largest : 0;
    for (int8_t& code : block.codes) {
      code = static_cast<int8_t>(std::lrint(*values++ * to_code));
      block.zero_term -= 8 * code;
    }
  }
  return blocks;
}

#define LOWBIT_AVX2 __attribute__((target("avx2,fma,f16c")))

/// The same block of eight rows. Vector i has row i in its lower half and row i + 4 in its upper.
struct WeightBlocks {
  __m256i low[4];
  __m256i high[4];
  __m256 scales;
};

LOWBIT_AVX2 inline __m128i load_16(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}

LOWBIT_AVX2 inline WeightBlocks load_blocks(const std::byte* first, size_t row_bytes) {
  const __m256i nibble = _mm256_set1_epi8(15);
  WeightBlocks blocks;
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    const std::byte* codes = first + i * row_bytes + 2;
    const __m256i both = _mm256_set_m128i(load_16(codes + 4 * row_bytes), load_16(codes));
    blocks.low[i] = _mm256_and_si256(both, nibble);
    blocks.high[i] = _mm256_and_si256(_mm256_srli_epi16(both, 4), nibble);
  }
  const auto scale = [&](size_t row) {
    int16_t half = 0;
    std::memcpy(&half, first + row * row_bytes, sizeof half);
    return half;
  };
  blocks.scales =
      _mm256_cvtph_ps(_mm_setr_epi16(scale(0), scale(1), scale(2), scale(3), scale(4), scale(5), scale(6), scale(7)));
  return blocks;
}

/// The eight rows' exact sums. They share one tree of horizontal additions, which stays in 16 bits until its last
/// step: 16 products are at most 16 * 15 * 127.
LOWBIT_AVX2 inline __m256i block_sums(const WeightBlocks& weights, const ActivationBlock& x) {
  const __m256i x_low = _mm256_broadcastsi128_si256(load_16(x.codes));
  const __m256i x_high = _mm256_broadcastsi128_si256(load_16(x.codes + 16));
  __m256i p[4];
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    p[i] = _mm256_add_epi16(_mm256_maddubs_epi16(weights.low[i], x_low), _mm256_maddubs_epi16(weights.high[i], x_high));
  }
  const __m256i p01 = _mm256_add_epi16(_mm256_unpacklo_epi32(p[0], p[1]), _mm256_unpackhi_epi32(p[0], p[1]));
  const __m256i p23 = _mm256_add_epi16(_mm256_unpacklo_epi32(p[2], p[3]), _mm256_unpackhi_epi32(p[2], p[3]));
  const __m256i pairs = _mm256_add_epi16(_mm256_unpacklo_epi64(p01, p23), _mm256_unpackhi_epi64(p01, p23));
  return _mm256_add_epi32(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)), _mm256_set1_epi32(x.zero_term));
}

template <size_t kTokens>
LOWBIT_AVX2 void multiply_rows(const std::byte* rows, size_t blocks, const ActivationBlock* x, float* y,
                               size_t y_stride) {
  const size_t row_bytes = blocks * kBlockBytes;
  __m256 totals[kTokens] = {};
  for (size_t block = 0; block < blocks; ++block) {
    if constexpr (kTokens == 1) {
      // Eight short streams defeat the hardware's prefetcher, so the next rows are fetched as one.
      const std::byte* ahead = rows + kRows * (row_bytes + block * kBlockBytes);
      for (size_t line = 0; line < kRows * kBlockBytes; line += 64) __builtin_prefetch(ahead + line);
    }
    const WeightBlocks weights = load_blocks(rows + block * kBlockBytes, row_bytes);
#pragma GCC unroll 8
    for (size_t token = 0; token < kTokens; ++token) {
      const ActivationBlock& input = x[token * blocks + block];
      const __m256 part = _mm256_mul_ps(_mm256_cvtepi32_ps(block_sums(weights, input)), weights.scales);
      totals[token] = _mm256_fmadd_ps(part, _mm256_set1_ps(input.scale), totals[token]);
    }
  }
  for (size_t token = 0; token < kTokens; ++token) _mm256_storeu_ps(y + token * y_stride, totals[token]);
}

#undef LOWBIT_AVX2

/// `outputs` is a multiple of kRows.
inline void multiply(const std::byte* weights, size_t outputs, size_t inputs, const ActivationBlock* x, size_t tokens,
                     float* y, size_t y_stride) {
  const size_t blocks = inputs / kBlockValues;
  for (size_t row = 0; row < outputs; row += kRows) {
    const std::byte* rows = weights + row * blocks * kBlockBytes;
    size_t token = 0;
    for (; token + kMostTokens <= tokens; token += kMostTokens) {
      multiply_rows<kMostTokens>(rows, blocks, x + token * blocks, y + token * y_stride + row, y_stride);
    }
    for (; token < tokens; ++token) multiply_rows<1>(rows, blocks, x + token * blocks, y + token * y_stride + row, 0);
  }
}

}  // namespace lowbit::row_major
