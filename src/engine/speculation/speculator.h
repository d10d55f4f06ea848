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

struct DraftCounts {
  size_t drafted = 0;
  size_t accepted = 0;
};

struct SpeculationOptions {
  /// The maximum draft length. It is capped at kMaxDraftLength.
  size_t max_draft_length = kMaxDraftLength;
  /// Returns the time in seconds; the steady clock if empty. It affects draft lengths but never the output.
  std::function<double()> clock{};
};

/// Speculative decoding for one sequence: verifies a draft in the same step as the sampled token, when that is expected
/// to be faster. Logits are bit-identical at any batch size, so the caller samples one token at a time as usual, and an
/// accepted token's logits are returned without a step. Timings and acceptance rates carry over between replies.
class Speculator {
 public:
  /// Without drafters, each step decodes one token.
  explicit Speculator(std::vector<std::unique_ptr<Drafter>> drafters = {}, SpeculationOptions options = {});

  /// How many of a prompt's last rows should want their hidden states, for a drafter that is expected to give a
  /// speedup.
  size_t hidden_states_wanted() const;

  /// Starts a reply after the tokens that the sequence holds.
  void begin(const Sequence& sequence);
  /// Makes the drafters drop the text that they have read.
  void forget_text();
  /// Call between `begin` and the first `advance`. Prefills one batch of the text in a drafter that is expected to give
  /// a speedup. Returns false if no such drafter has a backlog.
  bool prefill_batch();

  /// Gives up to `most` tokens that must come next. If there are any, they are the draft.
  using ForcedTokens = std::function<std::vector<Token>(size_t most)>;
  /// Appends a token and returns its logits. The caller will sample at most `tokens_left` more tokens with `sampler`.
  std::span<const float> advance(Sequence& sequence, Token token, const Sampler& sampler, size_t tokens_left,
                                 const ForcedTokens& forced = {});

  /// The counts since the last call.
  DraftCounts take_counts();

 private:
  std::vector<Token> draft(size_t most, const Sampler& sampler);

  std::vector<std::unique_ptr<Drafter>> drafters_;
  size_t max_draft_length_;
  std::function<double()> clock_;
  DraftPolicy policy_;
  DraftPlan plan_;  ///< The plan of the last step.
  DraftCounts counts_;
  bool is_draft_forced_ = false;  ///< If so, the last step had no plan.
  bool has_advanced_ = false;
};

}  // namespace lowbit
