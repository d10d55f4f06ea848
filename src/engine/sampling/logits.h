#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/token.h"

// Passes over a row of logits. They use IEEE arithmetic alone, in a fixed order, so they give the same bits on every
// CPU under StandardFloatMode.
namespace lowbit {

/// These passes are quickest over multiples of this many logits.
inline constexpr size_t kLogitBlock = 128;

/// The maximum, or minus infinity for an empty row. A NaN or plus infinity is an Error.
float largest_logit(std::span<const float> logits);

/// Appends the tokens whose logits are at least `floor`, which is finite. The logits start at `first_token`.
void list_tokens_at_least(std::span<const float> logits, float floor, Token first_token, std::vector<Token>& tokens);

/// weights[i] = exp((logits[i] - shift) * scale), where shift is finite and no less than any logit, and scale > 0.
/// Each is within 3e-7 of exp of the rounded argument; those below 1e-37 become 0. The two spans may be the same.
void exponentiate(std::span<const float> logits, float shift, float scale, std::span<float> weights);

/// The sum of exp((logit - shift) * scale) over logits >= `floor`. The weight of `floor` must be at least 1e-37.
double sum_exp_at_least(std::span<const float> logits, float shift, float scale, float floor);

/// Approximates `sum_exp_at_least` several times faster: |true sum - result| <= kEstimateError * result.
double estimate_sum_exp_at_least(std::span<const float> logits, float shift, float scale, float floor);
inline constexpr double kEstimateError = 0.031;

/// Fills `weights` with the softmax's numerators.
struct LogSoftmax {
  LogSoftmax(std::span<const float> logits, std::span<float> weights);

  double log_probability(float logit) const { return logit - log_normalizer; }

  float largest;
  double total_weight;
  double log_normalizer;
};

}  // namespace lowbit
