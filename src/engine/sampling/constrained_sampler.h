#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "engine/generate.h"
#include "text/grammar/token_constraint.h"

namespace lowbit {

/// Samples the tokens of one reply, applying its logit biases and grammar. The options must outlive it.
class ConstrainedSampler {
 public:
  explicit ConstrainedSampler(const GenerationOptions& options);

  /// `history` is the prompt, and then every token chosen so far.
  Token choose(std::span<const float> logits, std::span<const Token> history);

  bool is_stop(Token token) const;
  /// Whether the grammar allows no further token.
  bool has_ended() const { return constraint_ && constraint_->must_end(); }
  /// The tokens that the grammar forces after `last`, the latest choice.
  std::vector<Token> forced_tokens(Token last, size_t most) {
    return constraint_ ? constraint_->forced_tokens(last, most) : std::vector<Token>();
  }
  const Sampler& sampler() const { return sampler_; }
  /// Its approximate memory use, in bytes.
  size_t footprint() const {
    return sampler_.footprint() + changed_logits_.size() * sizeof(float) + (constraint_ ? constraint_->footprint() : 0);
  }

 private:
  std::span<float> biased(std::span<const float> logits);
  bool is_allowed(Token token);
  std::span<const float> masked(std::span<const float> logits);

  const GenerationOptions& options_;
  Sampler sampler_;
  std::optional<TokenConstraint> constraint_;
  std::vector<float> changed_logits_;
  size_t chosen_ = 0;
};

}  // namespace lowbit
