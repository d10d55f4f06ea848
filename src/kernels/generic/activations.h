#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/generic/integer_plan.h"
#include "kernels/kernel.h"

/// Quantizing activations for the integer kernels.
namespace lowbit {
namespace {

/// One token's group. A block of tokens is stored [group][token], so a kernel reads it as one stream.
template <const Encoding& kEncoding>
struct ActivationGroup {
  using Plan = IntegerPlan<kEncoding>;

  int8_t codes[Plan::kFold];
  /// What the sums of the codes contribute, so that no kernel has to add them up:
  /// - without an offset, each span's starting Partial;
  /// - with sub-offsets, the sums of two sub-groups in the halves of each word;
  /// - with a plain offset, the float scale * sum.
  int32_t terms[!kEncoding.has_offset ? Plan::kSpans : larger(1, Plan::kSubGroups / 2)];
  float scale;
};

/// Sums of the codes at places 0 and 1, and at places 2 and 3, of their quads.
struct HalfSums {
  int32_t low;
  int32_t high;
};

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

LOWBIT_INLINE int32_t join_halves(int32_t low, int32_t high) {
  return static_cast<int32_t>((static_cast<uint32_t>(low) & 0xFFFF) | static_cast<uint32_t>(high) << 16);
}

template <const Encoding& kEncoding>
LOWBIT_INLINE void quantize_group(const float* x, Scaling scaling, ActivationGroup<kEncoding>& group) {
  using Plan = IntegerPlan<kEncoding>;
  const auto [scale, to_code] = scaling;
  group.scale = scale;

  if constexpr (!kEncoding.has_offset) {
    for (int span = 0, at = 0; span < Plan::kSpans; ++span, at += Plan::kSpan) {
      const auto [low, high] = quantize_span<Plan::kSpan>(x + at, to_code, group.codes + at);
      group.terms[span] =
          Plan::kPairs ? join_halves(-Plan::kZero * low, -Plan::kZero * high) : -Plan::kZero * (low + high);
    }
  } else if constexpr (Plan::kSubGroups != 0) {
    constexpr int kSize = kEncoding.sub_group;
    for (int pair = 0, at = 0; pair < Plan::kSubGroups / 2; ++pair, at += 2 * kSize) {
      const HalfSums first = quantize_span<kSize>(x + at, to_code, group.codes + at);
      const HalfSums second = quantize_span<kSize>(x + at + kSize, to_code, group.codes + at + kSize);
      group.terms[pair] = join_halves(first.low + first.high, second.low + second.high);
    }
  } else {
    const auto [low, high] = quantize_span<Plan::kFold>(x, to_code, group.codes);
    group.terms[0] = as<int32_t>(scale * static_cast<float>(low + high));
  }
}

template <const Encoding& kEncoding>
void quantize_block(const InputBlock& block, std::byte* prepared) {
  constexpr size_t kFold = IntegerPlan<kEncoding>::kFold;
  const auto [rows, stride, tokens, inputs, activations] = block;
  const bool grouped = activations == Activations::grouped;
  auto* groups = reinterpret_cast<ActivationGroup<kEncoding>*>(prepared);
  for (size_t token = 0; token < tokens; ++token) {
    const float* x = rows + token * stride;
    const Scaling whole = grouped ? Scaling{} : token_scaling(x, inputs, activations);
    for (size_t group = 0; group < inputs / kFold; ++group, x += kFold) {
      quantize_group(x, grouped ? group_scaling(x, kFold) : whole, groups[group * tokens + token]);
    }
  }
}

template <const Encoding& kEncoding>
constexpr InputForm kIntegerInput{.block_tokens = kIntegerTokens,
                                  .token_bytes = 0,
                                  .tile_bytes = IntegerPlan<kEncoding>::kFolds * sizeof(ActivationGroup<kEncoding>),
                                  .prepare = quantize_block<kEncoding>};

}  // namespace
}  // namespace lowbit
