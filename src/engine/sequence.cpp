#include "engine/sequence.h"

#include <algorithm>

namespace lowbit {

Sequence::Sequence(Context& context, size_t id) : context_(&context), id_(id) {
  context.rewind(id, 0);
}

size_t Sequence::reuse(std::span<const Token> prompt) {
  const auto reusable = prompt.first(prompt.empty() ? 0 : prompt.size() - 1);
  const auto common = static_cast<size_t>(std::ranges::mismatch(tokens_, reusable).in1 - tokens_.begin());
  tokens_.resize(context_->rewind(id_, common));
  return tokens_.size();
}

std::span<const float> Sequence::append(std::span<const Token> tokens, Logits logits) {
  rows_.clear();
  for (const Token token : tokens) rows_.push_back({id_, tokens_.size() + rows_.size(), token, logits == Logits::all});
  if (logits == Logits::last && !rows_.empty()) rows_.back().wants_logits = true;
  const std::span<const float> result = context_->step(rows_);
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  return result;
}

}  // namespace lowbit
