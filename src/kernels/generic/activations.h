#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/generic/integer_plan.h"
#include "kernels/kernel.h"

/// Quantizing activations for the integer kernels.
namespace lowbit {
namespace {

template <int kCount>
LOWBIT_INLINE HalfSums quantize_span(const float* x, float to_code, int8_t* codes) {
  U32 sums{};
  LOWBIT_UNROLL for (int i = 0; i < kCount; i += kLanes) {
    const I32 rounded = round_to_int(load<F32>(x + i) * to_code);
    store_i8(codes + i, rounded);
    sums += as<U32>(rounded);
  }
  // Only a NaN's code is out of range, and then the scale is NaN as well; keeping 16 bits keeps the arithmetic defined.
  const auto by_place = fold_to_four(sums, kPlus);
  return {static_cast<int16_t>(by_place[0] + by_place[1]), static_cast<int16_t>(by_place[2] + by_place[3])};
}

/// The HalfSums of a span of 8 codes, which is less than a vector of floats on some instruction sets.
LOWBIT_INLINE HalfSums sum_short_span(const int8_t* codes) {
  return {codes[0] + codes[1] + codes[4] + codes[5], codes[2] + codes[3] + codes[6] + codes[7]};
}

/// The quantized activations of one token for one fold, like ggml's block_q8_0 or block_q8_K. A block of tokens is
/// stored [fold][token], so a kernel reads it sequentially.
template <const Encoding& kEncoding>
struct ActivationGroup {
  using Plan = IntegerPlan<kEncoding>;
  static constexpr size_t kFold = Plan::kFold;
  static constexpr size_t kPaddedTo = kEncoding.group;

  int8_t codes[kFold];
  /// Precomputed from the sums of the codes, like `bsums` in ggml, so that no kernel has to add them up:
  /// - without an offset, the initial Partial of each span, and with kJoinsSpans that of both spans together;
  /// - with sub-offsets, the sum of each sub-group, two to a word;
  /// - with a plain offset, the sum as a float.
  int32_t terms[!kEncoding.has_offset ? Plan::kSpans + Plan::kJoinsSpans : larger(1, Plan::kSubGroups / 2)];
  float scale;

  LOWBIT_INLINE void fill(const float* x, Scaling scaling) {
    const float to_code = scaling.to_code;
    scale = scaling.scale;
    if constexpr (Plan::kSpan == 8) {
      for (size_t at = 0; at < kFold; at += kRun) quantize_span<kRun>(x + at, to_code, codes + at);
      for (int span = 0; span < Plan::kSpans; ++span) terms[span] = Plan::start(sum_short_span(codes + span * 8));
    } else if constexpr (!kEncoding.has_offset) {
      for (int span = 0, at = 0; span < Plan::kSpans; ++span, at += Plan::kSpan) {
        terms[span] = Plan::start(quantize_span<Plan::kSpan>(x + at, to_code, codes + at));
      }
      if constexpr (Plan::kBiased) terms[0] += as<int32_t>(kRounder);
      if constexpr (Plan::kJoinsSpans) terms[2] = as<I32>(as<U16>(splat(terms[0])) + as<U16>(splat(terms[1])))[0];
    } else if constexpr (Plan::kSubGroups != 0) {
      constexpr int kSize = kEncoding.sub_group;
      for (int pair = 0, at = 0; pair < Plan::kSubGroups / 2; ++pair, at += 2 * kSize) {
        const HalfSums first = quantize_span<kSize>(x + at, to_code, codes + at);
        const HalfSums second = quantize_span<kSize>(x + at + kSize, to_code, codes + at + kSize);
        terms[pair] = join_halves(first.low + first.high, second.low + second.high);
      }
    } else {
      const auto [low, high] = quantize_span<kFold>(x, to_code, codes);
      terms[0] = as<int32_t>(static_cast<float>(low + high));
    }
  }
};

[[gnu::noinline]] inline const float* pad_with_zeros(const float* x, size_t count, size_t size, float* padded) {
  for (size_t i = 0; i < size; ++i) padded[i] = i < count ? x[i] : 0;
  return padded;
}

/// `group_scaling` of each of kLanes consecutive groups of `size` inputs, a multiple of kLanes.
[[gnu::noinline]] inline void scale_groups(const float* x, size_t size, float (&scales)[kLanes],
                                           float (&to_codes)[kLanes]) {
  I32 magnitudes[kLanes] = {};
  for (const float* end = x + size; x < end; x += kLanes) {
    LOWBIT_UNROLL for (int i = 0; i < kLanes; ++i) {
      magnitudes[i] = kLarger(magnitudes[i], load<I32>(x + i * size) & 0x7FFFFFFF);
    }
  }
  const auto largest = as<F32>(fold_each(magnitudes, kLarger));
  store(scales, largest / 127);
  store(to_codes, largest > kLeastScaled ? 127 / largest : F32{});
}

/// Calls `take(token, fold, x, scaling)` on each kFold inputs of a block. Each token is padded with zeros to a multiple
/// of `kPaddedTo`.
template <size_t kFold, size_t kPaddedTo, class Take>
LOWBIT_INLINE void for_folds(const InputBlock& block, const Take& take) {
  const auto [rows, stride, tokens, inputs, activations, scales, scales_stride] = block;
  const bool by_token = activations == Activations::int8 || activations == Activations::int4;
  const size_t folds = parts_of(inputs, kPaddedTo) * (kPaddedTo / kFold);
  // The scales of short folds are computed kLanes at a time.
  const size_t batched = activations == Activations::grouped && kFold <= kRun ? inputs / kFold / kLanes * kLanes : 0;
  float padded[kFold];
  float batch_scales[kLanes] = {};
  float batch_to_codes[kLanes] = {};
  for (size_t token = 0; token < tokens; ++token) {
    const float* row = rows + token * stride;
    Scaling scaling = by_token ? token_scaling(row, inputs, activations) : Scaling{};
    for (size_t fold = 0, first = 0; fold < folds; ++fold, first += kFold) {
      const float* x = row + smaller(first, inputs);
      if (fold < batched) {
        if (fold % kLanes == 0) scale_groups(x, kFold, batch_scales, batch_to_codes);
        scaling = {batch_scales[fold % kLanes], batch_to_codes[fold % kLanes]};
      } else {
        if (first + kFold > inputs) x = pad_with_zeros(x, inputs - smaller(first, inputs), kFold, padded);
        if (activations == Activations::grouped) scaling = group_scaling(x, kFold);
        if (activations == Activations::lowered) {
          scaling = {first < inputs ? scales[token * scales_stride + first / kFinestFold] : 0, 1};
        }
      }
      take(token, fold, x, scaling);
    }
  }
}

/// Quantizes a block of tokens to Fold[fold][token]. `Fold` must have kFold, kPaddedTo and `fill(x, scaling)`.
template <class Fold>
void quantize_block(const InputBlock& block, std::byte* prepared) {
  const size_t tokens = block.tokens;
  for_folds<Fold::kFold, Fold::kPaddedTo>(
      block, [&](size_t token, size_t fold, const float* x, Scaling scaling)
                 LOWBIT_LAMBDA { reinterpret_cast<Fold*>(prepared)[fold * tokens + token].fill(x, scaling); });
}

/// The value of ActivationLayout::fold for an encoding: 0 if a whole row is one sum.
template <const Encoding& kEncoding>
constexpr size_t kFoldOf = IntegerPlan<kEncoding>::kWholeRow ? 0 : IntegerPlan<kEncoding>::kFold;

template <const Encoding& kEncoding>
constexpr ActivationLayout kIntegerInput{
    .block_tokens = kIntegerTokens,
    .fold = kFoldOf<kEncoding>,
    .token_bytes = 0,
    .tile_bytes = IntegerPlan<kEncoding>::kFolds * sizeof(ActivationGroup<kEncoding>),
    .prepare = quantize_block<ActivationGroup<kEncoding>>};

}  // namespace
}  // namespace lowbit
