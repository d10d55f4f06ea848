#include "engine/speculation/model_drafter.h"

#include <algorithm>

#include "base/error.h"
#include "engine/sampling/sampler.h"
#include "model/model.h"
#include "text/tokenizer.h"

namespace lowbit {

void check_draft_vocabulary(const Tokenizer& tokenizer, const Tokenizer& draft, std::string_view draft_name) {
  // Padding has empty pieces, as have ids beyond a vocabulary.
  const auto end = static_cast<Token>(std::max(tokenizer.size(), draft.size()));
  for (Token token = 0; token < end; ++token) {
    if (tokenizer.piece(token) == draft.piece(token)) continue;
    fail("the draft model {} has another vocabulary, from token {} on; use a smaller model of the same family",
         draft_name, token);
  }
}

void ModelDrafter::begin(std::span<const Token> text) {
  text_.clear();
  for (const Token token : text) text_.push_back(readable(token));
  guesses_.clear();
  read_ = sequence_.reuse(text_);
}

void ModelDrafter::push(Token token) {
  text_.push_back(readable(token));
  if (guesses_.empty()) return;
  const bool was_right = guesses_.front() == token;
  hit_rate_.record(was_right);
  guesses_.pop_front();
  if (!was_right) guesses_.clear();
  // Every token before this one was guessed rightly, and was read to make the next guess.
  read_ = text_.size() - 1;
}

std::vector<double> ModelDrafter::chances(size_t most) const {
  const size_t length = sequence_.context().max_length();
  const size_t room = length - std::min(length, text_.size());
  std::vector<double> chances(std::min(most, room), hit_rate_.rate());
  return chances;
}

std::vector<Token> ModelDrafter::draft(size_t count, const Sampler& sampler) {
  // A copy draws the random numbers that the real tokens will get, so like logits give like tokens at any temperature.
  Sampler copy = sampler;
  std::vector<Token> guesses;
  for (auto next = take_back_guesses(); guesses.size() < count; next = std::span(guesses).last(1)) {
    const std::span<const float> logits = sequence_.append(next, Sequence::Logits::last);
    guesses.push_back(copy.sample(logits, sequence_.tokens()));
  }
  guesses_.assign(guesses.begin(), guesses.end());
  read_ = text_.size() - 1;
  return guesses;
}

size_t ModelDrafter::read() {
  const std::span<const Token> rest = take_back_guesses();
  const size_t count = std::min(rest.size() - 1, sequence_.context().batch());
  sequence_.append(rest.first(count), Sequence::Logits::none);
  read_ = sequence_.tokens().size();
  return count;
}

/// The other model may draw from padding that this one lacks. Any token will do in its place.
Token ModelDrafter::readable(Token token) const {
  return static_cast<size_t>(token) < sequence_.context().model().spec().vocabulary ? token : 0;
}

/// Returns the rest of the text.
std::span<const Token> ModelDrafter::take_back_guesses() {
  return std::span(text_).subspan(sequence_.truncate(read_));
}

}  // namespace lowbit
