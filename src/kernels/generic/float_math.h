#pragma once

#include "kernels/generic/lanes.h"
#include "kernels/kernel.h"

namespace lowbit {
namespace {

/// Adding this to a float below 2^22 rounds it to an integer, ties to even, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23F;

/// Computes `to_float(sum) * scale` in one FMA, given biased_sum = sum + the bits of kRounder. As a float, that is
/// kRounder + sum if |sum| < 2^22, and kRounder * scale is exact for a scale with few mantissa bits.
LOWBIT_INLINE F32 scale_biased(I32 biased_sum, F32 scale) {
  return fma(as<F32>(biased_sum), scale, scale * -kRounder);
}

/// Whether `scale_biased` can be used for an encoding. With an E8M0 scale, kRounder * scale could overflow.
constexpr bool takes_bias(const Encoding& encoding) {
  return !encoding.has_offset && encoding.sub_group == 0 && encoding.scale != ScaleType::none &&
         encoding.scale != ScaleType::e8m0;
}

LOWBIT_INLINE I32 round_to_int(F32 x) {
  return as<I32>(as<U32>(x + kRounder) - as<uint32_t>(kRounder));
}

/// e^x to about 2 units in the last place, and exactly 1 at 0. Below -64 it is 0 and above 64 it is e^64, which keeps
/// softmax and the gates clear of denormals and infinities. NaN stays NaN.
LOWBIT_INLINE F32 exp(F32 x) {
  constexpr float kLimit = 64;
  constexpr float kLog2E = 0x1.715476p+0F;
  constexpr float kLn2High = 0x1.62e4p-1F;
  constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  constexpr float kTaylor[] = {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};

  const I32 underflows = x < -kLimit;
  x = as<F32>(as<I32>(splat(kLimit) < x ? splat(kLimit) : x) & ~underflows);
  const F32 shifted = fma(x, splat(kLog2E), splat(kRounder + 127));
  const F32 twos = shifted - (kRounder + 127);
  const F32 rest = fma(twos, splat(-kLn2Low), fma(twos, splat(-kLn2High), x));
  F32 series = splat(1.0F / 720);
  LOWBIT_UNROLL for (const float term : kTaylor) series = fma(series, rest, splat(term));
  return series * as<F32>((as<U32>(shifted) << 23) & ~as<U32>(underflows));
}

/// The factors of symmetric quantization: code = round(x * to_code), and x is about code * scale.
struct Scaling {
  float scale;
  float to_code;
};

/// The bits of the largest magnitude. As integers, magnitudes keep their order and NaN is the largest, on any CPU.
LOWBIT_INLINE int32_t largest_magnitude(const float* x, size_t count) {
  I32 magnitudes{};
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA {
    magnitudes = kLarger(magnitudes, as<I32>(load_first(x + i, n)) & 0x7FFFFFFF);
  });
  return fold(magnitudes, kLarger);
}

/// A group whose magnitudes are no larger than this gets codes of 0.
constexpr float kLeastScaled = 0x1p-100F;

/// Absmax scaling to codes within ±127. A NaN among the values makes the scale NaN.
LOWBIT_INLINE Scaling group_scaling(const float* x, size_t count) {
  const auto largest = as<float>(largest_magnitude(x, count));
  return {largest / 127, largest > kLeastScaled ? 127 / largest : 0};
}

/// Per-token absmax scaling to ±127, or ±7 for int4, with the same roundings as in BitNet's training.
[[gnu::noinline]] inline Scaling token_scaling(const float* x, size_t count, Activations activations) {
  const auto largest = as<float>(larger(largest_magnitude(x, count), as<int32_t>(1e-5F)));
  const float to_code = 1 / largest * (activations == Activations::int4 ? 7.0F : 127.0F);
  return {1 / to_code, to_code};
}

/// The float product behind float weights and attention: sums[row][vector] += a[row][k] * b(k, vector), as one chain
/// of fused multiply-adds in ascending k.
template <int kRows, int kVectors, class Columns>
LOWBIT_INLINE void multiply_add(const float* a, size_t a_stride, size_t begin, size_t end, const Columns& b,
                                F32 (&sums)[kRows][kVectors]) {
  const auto step = [&](size_t k, const auto& factor_of) LOWBIT_LAMBDA {
    F32 columns[kVectors];
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) columns[v] = b(k, v);
    LOWBIT_UNROLL for (int row = 0; row < kRows; ++row) {
      const F32 factor = splat(factor_of(row));
      LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) sums[row][v] = fma(factor, columns[v], sums[row][v]);
    }
  };
  size_t k = begin;
  for (; kFactorsPerLoad > 1 && k + kLanes <= end; k += kLanes) {
    // Hiding the offset from the compiler makes it serve every row. Otherwise each row would get its own pointer.
    size_t offset = k * sizeof(float);
    if (!__builtin_constant_p(a_stride)) asm("" : "+r"(offset));
    F32 factors[kRows];
    LOWBIT_UNROLL for (int row = 0; row < kRows; ++row) {
      factors[row] = load<F32>(reinterpret_cast<const std::byte*>(a + row * a_stride) + offset);
    }
    unroll<kFactorsPerLoad>([&](auto lane) LOWBIT_LAMBDA {
      step(k + lane, [&](int row) LOWBIT_LAMBDA { return factors[row][int{lane}]; });
    });
  }
  for (; k < end; ++k) step(k, [&](int row) LOWBIT_LAMBDA { return a[row * a_stride + k]; });
}

}  // namespace
}  // namespace lowbit
