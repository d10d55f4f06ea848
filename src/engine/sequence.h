#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/token.h"
#include "model/context.h"

namespace lowbit {

/// One of a context's sequences, and the tokens that its cache holds. The context must outlive it.
class Sequence {
 public:
  /// Starts empty, whatever the context held under this id.
  explicit Sequence(Context& context, size_t id = 0);

  /// Keeps as much of the cache as `prompt` starts with, and returns how many tokens that is. The prompt's last token
  /// is never kept, since its logits are needed again.
  size_t reuse(std::span<const Token> prompt);
  /// Keeps `length` tokens and no guess, or nothing if a sliding window is past them. Returns how many it kept.
  size_t truncate(size_t length);

  enum class Logits { none, last, all };
  /// Returns a vocabulary of logits for each token asked for, valid until the context's next step.
  std::span<const float> append(std::span<const Token> tokens, Logits logits);

  /// Appends a token and returns its logits. The same step computes guesses at the tokens that follow,
  /// `room_for_guesses` at most. They are no part of `tokens`, and whatever else changes the sequence forgets them.
  std::span<const float> append_and_guess(Token token, std::span<const Token> guesses);
  size_t room_for_guesses() const;
  /// If this token is the next guess, appends it and returns the logits that the context's last step gave it. Otherwise
  /// does nothing, and returns none.
  std::span<const float> append_if_guessed(Token token);
  void forget_guesses() { truncate(tokens_.size()); }

  /// Writes the cache of `tokens`, and forgets any guesses.
  void save(const std::function<void(std::span<const std::byte>)>& write);
  /// Becomes the sequence that held these tokens and saved these bytes.
  void restore(std::span<const Token> tokens, std::span<const std::byte> saved);

  std::span<const Token> tokens() const { return tokens_; }
  const Context& context() const { return *context_; }

 private:
  const Row& next_row() const;
  std::span<const float> take_row();

  Context* context_;
  size_t id_;
  std::vector<Token> tokens_;
  std::vector<Row> rows_;
  /// Of the last of `rows_`: those that are in the cache and not in `tokens_`.
  std::span<const float> guessed_logits_;
};

}  // namespace lowbit
