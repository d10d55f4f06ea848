#pragma once

#include <cstddef>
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

  enum class Logits { none, last, all };
  /// Returns a vocabulary of logits for each token asked for, valid until the context's next step.
  std::span<const float> append(std::span<const Token> tokens, Logits logits);

  std::span<const Token> tokens() const { return tokens_; }
  const Context& context() const { return *context_; }

 private:
  Context* context_;
  size_t id_;
  std::vector<Token> tokens_;
  std::vector<Row> rows_;
};

}  // namespace lowbit
