#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/token.h"

namespace lowbit {

class Sampler;

/// The maximum draft length. With the sampled token, it makes 16 rows, which fill whole blocks of most kernels.
constexpr size_t kMaxDraftLength = 15;

/// Proposes draft tokens for speculative decoding. A rejected draft costs time but never changes the output.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// For a drafter that reads the target model's hidden states: those of how many of a prompt's last tokens.
  virtual size_t hidden_states_wanted() const { return 0; }
  /// Called before `begin`, with the sequence of the target model's context that holds the text.
  virtual void follow(size_t /*sequence*/) {}

  /// Starts over with `text` as the tokens so far.
  virtual void begin(std::span<const Token> text) = 0;
  /// Appends the sampled token, which accepts or rejects the drafter's prediction for that position.
  virtual void push(Token token) = 0;

  /// For each token that it could draft now, up to `most`: the probability of acceptance if all before it are accepted.
  virtual std::vector<double> chances(size_t most) const = 0;
  /// Drafts `count` tokens or none. `count` is at most what `chances` returned. `sampler` is the target model's.
  virtual std::vector<Token> draft(size_t count, const Sampler& sampler) = 0;

  /// The number of tokens, not counting the last, that it must prefill before it can draft. Its acceptance rate is not
  /// updated for these tokens.
  virtual size_t backlog() const { return 0; }
  /// Prefills one batch of the backlog, and returns the number of tokens in it.
  virtual size_t prefill() { return 0; }
};

/// A moving average of how often draft tokens are accepted.
class AcceptanceRate {
 public:
  explicit AcceptanceRate(double expected) : rate_(expected) {}

  double rate() const { return rate_; }

  void record(bool was_accepted) {
    if (weight_ < kMemory) ++weight_;
    rate_ += ((was_accepted ? 1 : 0) - rate_) / weight_;
  }

 private:
  static constexpr double kMemory = 32;

  double rate_;
  double weight_ = 6;  ///< In draft tokens. The prior counts as this many.
};

}  // namespace lowbit
