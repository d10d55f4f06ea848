#include "engine/speculation/model_drafter.h"

#include <algorithm>

#include "base/error.h"
#include "engine/sampling/sampler.h"
#include "model/model.h"
#include "text/tokenizer.h"

namespace lowbit {

void check_draft_vocabulary(const Tokenizer& tokenizer, const Tokenizer& draft, std::string_view draft_name) {
  // Padding tokens and ids beyond a vocabulary both have empty pieces, so they compare equal.
  const auto end = static_cast<Token>(std::max(tokenizer.size(), draft.size()));
  for (Token token = 0; token < end; ++token) {
    if (tokenizer.piece(token) == draft.piece(token)) continue;
    fail("the draft model {} has another vocabulary, from token {} on; use a smaller model of the same family",
         draft_name, token);
  }
}

void ModelDrafter::begin(std::span<const Token> text) {
  text_.clear();
  for (const Token token : text) text_.push_back(to_draft_vocabulary(token));
  pending_draft_.clear();
  prefilled_ = sequence_.keep_prefix_of(std::span(text_).first(text_.empty() ? 0 : text_.size() - 1));
}

void ModelDrafter::push(Token token) {
  text_.push_back(to_draft_vocabulary(token));
  if (pending_draft_.empty()) return;
  const bool was_accepted = pending_draft_.front() == token;
  acceptance_rate_.record(was_accepted);
  pending_draft_.pop_front();
  if (!was_accepted) pending_draft_.clear();
  // All earlier tokens are in the KV cache: each was accepted, and was decoded to draft the next.
  prefilled_ = text_.size() - 1;
}

std::vector<double> ModelDrafter::chances(size_t most) const {
  const size_t length = sequence_.context().max_length();
  const size_t room = length - std::min(length, text_.size());
  std::vector<double> chances(std::min(most, room), acceptance_rate_.rate());
  return chances;
}

std::vector<Token> ModelDrafter::draft(size_t count, const Sampler& sampler) {
  // A copy of the sampler draws the same random numbers as the target model will, so similar logits give the same
  // tokens at any temperature.
  Sampler copy = sampler;
  std::vector<Token> draft_tokens;
  for (auto next = rewind_to_text(); draft_tokens.size() < count; next = std::span(draft_tokens).last(1)) {
    // Recurrent state can go back only to a snapshot, and any token of the draft may be the last that is accepted.
    if (sequence_.context().has_slots() && !draft_tokens.empty()) sequence_.snapshot();
    const std::span<const float> logits = sequence_.append(next, Sequence::Logits::last);
    draft_tokens.push_back(copy.sample(logits, sequence_.tokens()));
  }
  pending_draft_.assign(draft_tokens.begin(), draft_tokens.end());
  prefilled_ = text_.size() - 1;
  return draft_tokens;
}

size_t ModelDrafter::prefill() {
  const std::span<const Token> rest = rewind_to_text();
  const size_t count = std::min(rest.size() - 1, sequence_.context().batch());
  sequence_.append(rest.first(count), Sequence::Logits::none);
  prefilled_ = sequence_.tokens().size();
  return count;
}

/// The target model may sample a padding id that the draft model lacks. Token 0 replaces it.
Token ModelDrafter::to_draft_vocabulary(Token token) const {
  return static_cast<size_t>(token) < sequence_.context().model().spec().vocabulary ? token : 0;
}

/// Drops unverified draft tokens from the KV cache, and returns the tokens of the text that are not in the cache.
std::span<const Token> ModelDrafter::rewind_to_text() {
  return std::span(text_).subspan(sequence_.truncate(prefilled_));
}

}  // namespace lowbit
