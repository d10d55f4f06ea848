#include "engine/sequence.h"

#include <algorithm>

#include "engine/shared_length.h"
#include "model/model.h"

namespace lowbit {

Sequence::Sequence(Context& context, size_t id) : context_(&context), id_(id) {
  context.rewind(id, 0);
}

size_t Sequence::reuse(std::span<const Token> prompt) {
  const auto reusable = prompt.first(prompt.empty() ? 0 : prompt.size() - 1);
  return truncate(shared_length(tokens_, reusable));
}

size_t Sequence::truncate(size_t length) {
  guessed_logits_ = {};
  tokens_.resize(context_->rewind(id_, std::min(length, tokens_.size())));
  return tokens_.size();
}

std::span<const float> Sequence::append(std::span<const Token> tokens, Logits logits) {
  forget_guesses();
  rows_.clear();
  for (const Token token : tokens) rows_.push_back({id_, tokens_.size() + rows_.size(), token, logits == Logits::all});
  if (logits == Logits::last && !rows_.empty()) rows_.back().wants_logits = true;
  const std::span<const float> result = context_->step(rows_);
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  return result;
}

std::span<const float> Sequence::append_and_guess(Token token, std::span<const Token> guesses) {
  forget_guesses();
  rows_ = {{id_, tokens_.size(), token, true}};
  for (const Token guess : guesses) rows_.push_back({id_, tokens_.size() + rows_.size(), guess, true});
  guessed_logits_ = context_->step(rows_);
  return take_row();
}

/// A sliding window moves on between batches. Within one, any row can be taken back.
size_t Sequence::room_for_guesses() const {
  const size_t rows = std::min(context_->batch(), context_->max_length() - tokens_.size());
  return rows == 0 ? 0 : rows - 1;
}

std::span<const float> Sequence::append_if_guessed(Token token) {
  if (guessed_logits_.empty() || next_row().token != token) return {};
  return take_row();
}

void Sequence::save(const std::function<void(std::span<const std::byte>)>& write) {
  forget_guesses();
  context_->save(id_, write);
}

void Sequence::restore(std::span<const Token> tokens, std::span<const std::byte> saved) {
  forget_guesses();
  std::vector<Token> restored(tokens.begin(), tokens.end());
  try {
    context_->restore(id_, tokens.size(), saved);
  } catch (...) {
    tokens_.resize(context_->length(id_));
    throw;
  }
  tokens_.swap(restored);
}

const Row& Sequence::next_row() const {
  return rows_[tokens_.size() - rows_.front().position];
}

std::span<const float> Sequence::take_row() {
  tokens_.push_back(next_row().token);
  const std::span<const float> logits = guessed_logits_.first(context_->model().spec().vocabulary);
  guessed_logits_ = guessed_logits_.subspan(logits.size());
  return logits;
}

}  // namespace lowbit
