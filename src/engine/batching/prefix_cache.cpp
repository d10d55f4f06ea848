#include "engine/batching/prefix_cache.h"

#include <algorithm>

#include "engine/shared_length.h"

namespace lowbit {

namespace {

/// A text serves for another that it starts with, if it can be rewound as near to the other's last token.
bool serves_for(const Sequence& text, const Sequence& start) {
  return shared_length(text.tokens(), start.tokens()) == start.size() &&
         (text.size() == start.size() || text.rewindable(start.size() - 1) >= start.rewindable(start.size() - 1));
}

}  // namespace

PrefixCache::Match PrefixCache::best_match(const Job::Scope& scope, std::span<const Token> tokens) const {
  Match best;
  for (size_t index = 0; index < texts_.size(); ++index) {
    const Text& text = texts_[index];
    if (text.scope != scope) continue;
    const size_t shared = shared_length(text.sequence->tokens(), tokens);
    best.shared = std::max(best.shared, shared);
    const size_t reusable = text.sequence->rewindable(shared);
    if (reusable >= best.reusable) best = {index, reusable, best.shared};
  }
  return best;
}

std::unique_ptr<Sequence> PrefixCache::open(const Match& match) {
  if (match.reusable == 0) return std::make_unique<Sequence>(context_);
  std::unique_ptr<Sequence> sequence = texts_[match.text].sequence->fork();
  // Every chat starts with the same few tokens, which is no reason to keep a long one.
  if (2 * match.reusable >= sequence->size()) make_newest(match.text);
  sequence->truncate(match.reusable);
  return sequence;
}

void PrefixCache::remember(const Job::Scope& scope, Sequence& sequence) {
  if (sequence.size() == 0 || !remembers(scope)) return;
  for (size_t index = texts_.size(); index-- > 0;) {
    const Text& text = texts_[index];
    if (text.scope != scope) continue;
    if (serves_for(*text.sequence, sequence)) return make_newest(index);
    if (serves_for(sequence, *text.sequence)) forget(index);
  }
  texts_.push_back({*scope, sequence.fork()});
  make_newest(texts_.size() - 1);
  keep_within_limits();
}

bool PrefixCache::forget_oldest() {
  if (texts_.empty()) return false;
  forget(0);
  return true;
}

/// A text is worth the tokens that it saves, on top of a floor that rises as others are forgotten (GreedyDual). So a
/// long one outlasts many short ones, but not for ever.
void PrefixCache::make_newest(size_t index) {
  const auto text = texts_.begin() + static_cast<ptrdiff_t>(index);
  text->worth = last_forgotten_worth_ + text->sequence->size();
  std::rotate(text, text + 1, texts_.end());
}

void PrefixCache::forget(size_t index) {
  texts_.erase(texts_.begin() + static_cast<ptrdiff_t>(index));
}

/// The newer half is spared, or old long texts would leave a short conversation no place.
void PrefixCache::keep_within_limits() {
  while (texts_.size() > 1 && (texts_.size() > limits_.texts || !has_room())) {
    const auto older = std::span(texts_).first(texts_.size() / 2);
    const auto least = std::ranges::min_element(older, {}, &Text::worth);
    last_forgotten_worth_ = std::max(last_forgotten_worth_, least->worth);
    forget(static_cast<size_t>(least - older.begin()));
  }
}

}  // namespace lowbit
