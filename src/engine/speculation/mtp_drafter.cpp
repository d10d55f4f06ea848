#include "engine/speculation/mtp_drafter.h"

#include <algorithm>
#include <functional>

#include "base/memory.h"
#include "engine/sampling/sampler.h"
#include "engine/shared_length.h"
#include "model/context.h"

namespace lowbit {
namespace {

constexpr size_t kLeastDraftedVocabulary = 32768;
/// A multiple of every tile's height.
constexpr size_t kDraftedVocabularyStep = 4096;
/// Of so many recent tokens, so many may lie past the trimmed head. Special tokens do, since their ids come last.
constexpr size_t kRecentTokens = 256;
constexpr size_t kUncoveredTokens = 12;

}  // namespace

size_t drafted_vocabulary(std::span<const Token> text) {
  if (text.size() <= kUncoveredTokens) return kLeastDraftedVocabulary;
  std::vector<Token> highest(kUncoveredTokens + 1);
  std::ranges::partial_sort_copy(text.last(std::min(text.size(), kRecentTokens)), highest, std::greater());
  return std::max(round_up(static_cast<size_t>(std::max(highest.back(), 0)) + 1, kDraftedVocabularyStep),
                  kLeastDraftedVocabulary);
}

void MtpDrafter::begin(std::span<const Token> text) {
  // A row depends only on the text up to its token.
  positions_.erase(std::ranges::lower_bound(positions_, shared_length(text_, text)), positions_.end());
  text_.assign(text.begin(), text.end());
  pending_draft_.clear();
}

void MtpDrafter::push(Token token) {
  text_.push_back(token);
  if (pending_draft_.empty()) return;
  const bool was_accepted = pending_draft_.front() == token;
  acceptance_rate_.record(was_accepted);
  pending_draft_.pop_front();
  if (!was_accepted) pending_draft_.clear();
}

std::vector<double> MtpDrafter::chances(size_t most) const {
  std::vector<double> chances(most, acceptance_rate_.rate());
  return chances;
}

std::vector<Token> MtpDrafter::draft(size_t count, const Sampler& sampler) {
  std::span<const float> logits = first_logits();
  if (logits.empty()) return {};
  // A copy of the sampler draws the same random numbers as the target model will.
  Sampler copy = sampler;
  std::vector<Token> history = text_;
  while (!logits.empty()) {
    history.push_back(copy.sample(logits, history));
    if (history.size() >= text_.size() + count) break;
    logits = next_logits(history.back());
  }
  pending_draft_.assign(history.begin() + std::ssize(text_), history.end());
  return {pending_draft_.begin(), pending_draft_.end()};
}

size_t MtpDrafter::backlog() const {
  return text_.size() - std::min(first_unread() + 1, text_.size());
}

size_t MtpDrafter::prefill() {
  const size_t count = std::min(backlog(), context_.batch());
  const size_t end = first_unread() + count;
  predictor_.append(unread_inputs(end));
  note_read(end);
  return count;
}

std::span<const float> MtpDrafter::first_logits() {
  if (first_unread() == text_.size()) return {};
  scored_ = drafted_vocabulary(text_);
  const std::span<const float> logits = predictor_.predict(unread_inputs(text_.size()), scored_);
  note_read(text_.size());
  return logits;
}

std::span<const float> MtpDrafter::next_logits(Token token) {
  const Predictor::Input input{token, predictor_.hidden()};
  return predictor_.predict({&input, 1}, scored_);
}

/// From this token to the end of the text, each lacks a row and has the hidden state to make one from.
size_t MtpDrafter::first_unread() const {
  const HiddenStates& states = context_.hidden_states();
  if (text_.size() < 2 || states.at(sequence_, text_.size() - 2).empty()) return text_.size();
  return std::max(states.first(sequence_), positions_.empty() ? 0 : positions_.back()) + 1;
}

std::vector<Predictor::Input> MtpDrafter::unread_inputs(size_t end) {
  predictor_.truncate(positions_.size());
  std::vector<Predictor::Input> inputs;
  // Token 0 stands for a row of a picture, of which the layer then sees only the hidden state.
  for (size_t position = first_unread(); position < end; ++position)
    inputs.push_back({std::max(text_[position], 0), context_.hidden_states().at(sequence_, position - 1)});
  return inputs;
}

void MtpDrafter::note_read(size_t end) {
  for (size_t position = first_unread(); position < end; ++position) positions_.push_back(position);
}

}  // namespace lowbit
