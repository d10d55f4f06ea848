#include "engine/sequence.h"

#include <algorithm>

#include "engine/shared_length.h"
#include "model/model.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {

std::unique_ptr<Sequence> Sequence::fork() {
  drop_draft();
  auto copy = std::make_unique<Sequence>(context_);
  copy->tokens_ = tokens_;
  context_.fork(id_, copy->id_);
  return copy;
}

size_t Sequence::keep_prefix_of(std::span<const Token> tokens) {
  return truncate(shared_length(tokens_, tokens));
}

size_t Sequence::truncate(size_t length) {
  draft_logits_ = {};
  tokens_.resize(context_.rewind(id_, std::min(length, tokens_.size())));
  return tokens_.size();
}

std::span<const float> Sequence::append(std::span<const Token> tokens, Logits logits) {
  drop_draft();
  rows_.clear();
  for (const Token token : tokens) rows_.push_back({id_, tokens_.size() + rows_.size(), token, logits == Logits::all});
  if (logits == Logits::last && !rows_.empty()) rows_.back().wants_logits = true;
  const std::span<const float> result = step();
  note_computed(tokens);
  return result;
}

std::span<const float> Sequence::append_with_draft(Token token, std::span<const Token> draft) {
  drop_draft();
  rows_ = {{id_, tokens_.size(), token, true}};
  for (const Token drafted : draft) rows_.push_back({id_, tokens_.size() + rows_.size(), drafted, true, true});
  draft_logits_ = step();
  return take_row();
}

/// A sliding window moves on between batches. Within one, any row of a draft can be taken back.
size_t Sequence::room_for_draft() const {
  const size_t rows = std::min(context_.batch(), context_.max_length() - tokens_.size());
  return rows == 0 ? 0 : std::min(rows - 1, context_.longest_draft());
}

std::span<const float> Sequence::append_if_drafted(Token token) {
  if (draft_logits_.empty() || next_row().token != token) return {};
  return take_row();
}

void Sequence::save(const std::function<void(std::span<const std::byte>)>& write) {
  drop_draft();
  context_.save(id_, write);
}

void Sequence::restore(std::span<const Token> tokens, std::span<const std::byte> saved) {
  drop_draft();
  std::vector<Token> restored(tokens.begin(), tokens.end());
  try {
    context_.restore(id_, tokens.size(), saved);
  } catch (...) {
    tokens_.resize(context_.length(id_));
    throw;
  }
  tokens_.swap(restored);
}

std::span<const float> Sequence::step() {
  if (context_.model().spec().has_rope_axes()) set_rope_coordinates(tokens_, rows_);
  return context_.step(rows_);
}

const Row& Sequence::next_row() const {
  return rows_[tokens_.size() - rows_.front().position];
}

std::span<const float> Sequence::take_row() {
  tokens_.push_back(next_row().token);
  const std::span<const float> logits = draft_logits_.first(context_.model().spec().vocabulary);
  draft_logits_ = draft_logits_.subspan(logits.size());
  return logits;
}

}  // namespace lowbit
