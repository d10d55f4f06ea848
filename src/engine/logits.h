#pragma once

#include <span>

// Passes over a row of logits. They use IEEE arithmetic alone, in a fixed order, so they give the same bits on every
// CPU under StandardFloatMode.
namespace lowbit {

/// Minus infinity for an empty row. A NaN or plus infinity is an Error.
float largest_logit(std::span<const float> logits);

/// weights[i] = exp((logits[i] - shift) * scale), where shift is finite and no less than any logit, and scale > 0.
/// Each is within 3e-7 of exp of the rounded argument; those below 1e-37 become 0. The two spans may be the same.
void exponentiate(std::span<const float> logits, float shift, float scale, std::span<float> weights);

/// Fills `weights` with the softmax's numerators.
struct LogSoftmax {
  LogSoftmax(std::span<const float> logits, std::span<float> weights);

  double log_probability(float logit) const { return logit - log_normalizer; }

  float largest;
  double total_weight;
  double log_normalizer;
};

}  // namespace lowbit
