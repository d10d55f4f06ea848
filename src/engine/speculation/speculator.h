#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/sequence.h"
#include "engine/speculation/drafter.h"
#include "engine/speculation/policy.h"

namespace lowbit {

struct GuessCounts {
  size_t drafted = 0;
  size_t accepted = 0;
};

struct SpeculationOptions {
  /// The most guesses in a step. More than kLongestDraft are never made.
  size_t longest_draft = kLongestDraft;
  /// Seconds since any moment; the steady clock if empty. It steers how much is guessed, and never what is written.
  std::function<double()> clock{};
};

/// Computes guesses at the next tokens beside each real one, where that pays. A row's logits are the same bits in any
/// step, so the caller samples one token at a time as ever, and a right guess only makes the next logits come at once.
/// It serves one sequence, and keeps what it learns from reply to reply.
class Speculator {
 public:
  /// Without drafters, it decodes plainly.
  explicit Speculator(std::vector<std::unique_ptr<Drafter>> drafters = {}, SpeculationOptions options = {});

  /// The sequence now holds this text.
  void begin(std::span<const Token> text);
  /// Whether a drafter that is expected to pay has yet to read some of it.
  bool has_reading() const { return next_reader() < drafters_.size(); }
  /// Only while that holds.
  void read_batch();

  /// Appends a token and returns its logits. The sampler will draw from them, and `tokens_left` tokens at most.
  std::span<const float> advance(Sequence& sequence, Token token, const Sampler& sampler, size_t tokens_left);

  /// The counts since the last call.
  GuessCounts take_counts();

 private:
  size_t next_reader() const;
  std::vector<Token> draft(size_t most, const Sampler& sampler);

  std::vector<std::unique_ptr<Drafter>> drafters_;
  size_t longest_draft_;
  std::function<double()> clock_;
  DraftPolicy policy_;
  DraftPlan plan_;  ///< Of the last step.
  GuessCounts counts_;
};

}  // namespace lowbit
