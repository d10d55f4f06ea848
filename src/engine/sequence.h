#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/token.h"
#include "model/context.h"

namespace lowbit {

/// One of a context's sequences, and the tokens that its cache holds. The context must outlive it.
class Sequence {
 public:
  explicit Sequence(Context& context) : context_(context), id_(context.open_sequence()) {}
  ~Sequence() { context_.close_sequence(id_); }
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;

  /// A copy that shares this one's pages. It drops the draft first.
  std::unique_ptr<Sequence> fork();
  /// Keeps as much of the cache as `tokens` start with, and returns how many tokens that is.
  size_t keep_prefix_of(std::span<const Token> tokens);
  /// Keeps `length` tokens and no draft, or fewer as Context::rewind does. Returns how many it kept.
  size_t truncate(size_t length);
  /// What `truncate` would return.
  size_t rewindable(size_t length) const { return context_.rewindable(id_, std::min(length, size())); }
  void snapshot() { context_.snapshot(id_); }
  bool will_slide() const { return context_.will_slide(id_); }
  void drop_snapshots() { context_.drop_snapshots(id_); }

  /// For a step that has other sequences' rows too: the row for a token at a position, and the record of it afterwards.
  Row row(size_t position, Token token, bool wants_logits) const { return {id_, position, token, wants_logits}; }
  void note_computed(std::span<const Token> tokens) { tokens_.insert(tokens_.end(), tokens.begin(), tokens.end()); }

  enum class Logits { none, last, all };
  /// A step of this sequence alone. Returns [tokens asked for, vocabulary], valid until the context's next step.
  std::span<const float> append(std::span<const Token> tokens, Logits logits);
  /// Appends a token and returns its logits. The same step computes a draft of the tokens that follow, of
  /// `room_for_draft` at most. The draft is no part of `tokens`, and whatever else changes the sequence drops it.
  std::span<const float> append_with_draft(Token token, std::span<const Token> draft);
  size_t room_for_draft() const;
  /// If this token is the next in the draft, accepts it and returns the logits that the context's last step gave it.
  /// Otherwise does nothing, and returns none.
  std::span<const float> append_if_drafted(Token token);
  void drop_draft() { truncate(size()); }

  /// Writes the cache of `tokens`, and drops the draft.
  void save(const std::function<void(std::span<const std::byte>)>& write);
  /// Becomes the sequence that held these tokens and saved these bytes.
  void restore(std::span<const Token> tokens, std::span<const std::byte> saved);

  std::span<const Token> tokens() const { return tokens_; }
  size_t size() const { return tokens_.size(); }
  /// Its name in the context.
  size_t id() const { return id_; }
  Context& context() const { return context_; }

 private:
  /// Computes `rows_`, which follow `tokens_`.
  std::span<const float> step();
  const Row& next_row() const;
  std::span<const float> take_row();

  Context& context_;
  size_t id_;
  std::vector<Token> tokens_;
  std::vector<Row> rows_;
  /// Of the last of `rows_`: those that are in the cache and not in `tokens_`.
  std::span<const float> draft_logits_;
};

}  // namespace lowbit
