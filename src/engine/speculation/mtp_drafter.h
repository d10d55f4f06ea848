#pragma once

#include <deque>

#include "engine/speculation/drafter.h"
#include "model/predictor.h"

namespace lowbit {

/// How many of the head's first rows a draft is chosen from: enough for nearly all of the last tokens of `text`.
/// BPE gives common tokens low ids, so this is a small part of a large vocabulary.
size_t drafted_vocabulary(std::span<const Token> text);

/// Drafts with the model's own prediction layer. The layer has a row for each token of the text, made from that token
/// and the model's hidden state at the position before. It skips the tokens for which the context no longer has that
/// state. It computes nothing until `prefill` or `draft` is called.
class MtpDrafter : public Drafter {
 public:
  /// The hidden states that the context should keep for each sequence. This bounds the layer's cost on a long prompt.
  static constexpr size_t kHiddenStates = 1024;

  /// The context is the target model's, and must outlive this.
  explicit MtpDrafter(const Context& context) : context_(context), predictor_(context) {}

  size_t hidden_states_wanted() const override { return kHiddenStates; }
  void follow(size_t sequence) override { sequence_ = sequence; }
  void begin(std::span<const Token> text) override;
  void push(Token token) override;
  std::vector<double> chances(size_t most) const override;
  std::vector<Token> draft(size_t count, const Sampler& sampler) override;
  size_t backlog() const override;
  size_t prefill() override;

  /// The logits of the token after the text; none without the hidden state that predicted its last token. These and
  /// the next function's are valid until the next call.
  std::span<const float> first_logits();
  /// The logits after `token`, which is a guess at the token that the last logits were for.
  std::span<const float> next_logits(Token token);

 private:
  size_t first_unread() const;
  /// The inputs for the tokens from `first_unread` to `end`. Rows of earlier drafts leave the layer's KV cache.
  std::vector<Predictor::Input> unread_inputs(size_t end);
  void note_read(size_t end);

  const Context& context_;
  Predictor predictor_;
  size_t sequence_ = 0;
  std::vector<Token> text_;
  std::vector<size_t> positions_;    ///< For each row of the layer's KV cache, draft rows aside: its token in `text_`.
  size_t scored_ = 0;                ///< The drafted_vocabulary of the draft under way.
  std::deque<Token> pending_draft_;  ///< Draft tokens that are not yet accepted or rejected.
  AcceptanceRate acceptance_rate_{0.7};
};

}  // namespace lowbit
