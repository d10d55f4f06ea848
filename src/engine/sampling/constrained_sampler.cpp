#include "engine/sampling/constrained_sampler.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace lowbit {

ConstrainedSampler::ConstrainedSampler(const GenerationOptions& options)
    : options_(options), sampler_(options.sampling) {
  if (options.constraint) constraint_.emplace(*options.constraint);
}

/// Samples without the grammar first, and masks the logits only if that token is rejected: masking visits the whole
/// vocabulary, and models mostly follow the grammar anyway.
Token ConstrainedSampler::choose(std::span<const float> logits, std::span<const Token> history) {
  if (!options_.penalizes_prompt) history = history.last(chosen_);
  const bool is_unbiased = options_.biases.empty() && options_.suppressed_tokens.empty();
  Token token = sampler_.sample(is_unbiased ? logits : biased(logits), history);
  if (constraint_) {
    if (!is_allowed(token)) token = sampler_.sample(masked(logits), history);
    if (!is_stop(token)) constraint_->accept(token);
  }
  ++chosen_;
  return token;
}

bool ConstrainedSampler::is_stop(Token token) const {
  return std::ranges::count(options_.stop_tokens, token) > 0;
}

std::span<float> ConstrainedSampler::biased(std::span<const float> logits) {
  changed_logits_.assign(logits.begin(), logits.end());
  for (const auto& [token, bias] : options_.biases) {
    if (static_cast<size_t>(token) >= logits.size()) {
      fail("token {} has a bias, but is outside the vocabulary of {}", token, logits.size());
    }
    changed_logits_[token] += bias;
  }
  for (const Token token : options_.suppressed_tokens) {
    if (static_cast<size_t>(token) < logits.size()) changed_logits_[token] = -std::numeric_limits<float>::infinity();
  }
  return changed_logits_;
}

bool ConstrainedSampler::is_allowed(Token token) {
  return is_stop(token) ? constraint_->can_end() : constraint_->allows(token);
}

std::span<const float> ConstrainedSampler::masked(std::span<const float> logits) {
  const std::span<float> row = biased(logits);
  std::vector<std::pair<Token, float>> stops;
  for (const Token token : options_.stop_tokens) {
    if (static_cast<size_t>(token) >= row.size()) continue;
    stops.emplace_back(token, constraint_->can_end() ? row[token] : -std::numeric_limits<float>::infinity());
  }
  constraint_->mask(row);
  for (const auto& [token, logit] : stops) row[token] = logit;
  return row;
}

}  // namespace lowbit
