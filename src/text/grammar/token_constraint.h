#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/token.h"
#include "text/grammar/grammar.h"
#include "text/grammar/matcher.h"

namespace lowbit {

class Tokenizer;

/// A vocabulary in byte order, so that one refused byte rules out every token that starts that way. Immutable and
/// thread-safe. The tokenizer must outlive it.
class TokenTrie {
 public:
  explicit TokenTrie(const Tokenizer& tokenizer);

 private:
  friend class TokenConstraint;

  /// In preorder. Tokens with the same piece get a leaf each.
  struct Node {
    uint32_t depth;  // the bytes before this one
    uint32_t after;  // the first node that is not below this one
    Token token;     // that ends here, or -1
    uint8_t byte;
  };

  std::vector<Node> arrange(std::vector<Token> tokens) const;

  const Tokenizer* tokenizer_;
  std::vector<Node> ordinary_;
  std::vector<Node> special_;
  size_t longest_piece_ = 0;
};

/// Constrained decoding: follows one text through a grammar, token by token. The caller handles stop tokens.
/// A copy continues independently, on any thread. Any non-const call is an Error if the grammar is too ambiguous.
class TokenConstraint {
 public:
  TokenConstraint(std::shared_ptr<const Grammar> grammar, std::shared_ptr<const TokenTrie> trie);
  TokenConstraint(const TokenConstraint& other);
  TokenConstraint& operator=(const TokenConstraint& other);
  TokenConstraint(TokenConstraint&&) = default;
  TokenConstraint& operator=(TokenConstraint&&) = default;

  /// Costs about a table look-up for each byte. A token with an empty piece is never allowed.
  bool allows(Token token);
  /// Sets the logit of every disallowed token to -infinity. `logits` may be longer than the vocabulary.
  void mask(std::span<float> logits);
  /// A token that is not allowed is an Error, and changes nothing.
  void accept(Token token);

  /// Goes on by a text, as by ordinary tokens. Returns false, and changes nothing, if the grammar does not allow it.
  bool accept_text(std::string_view text);

  /// The tokens of the text that must come next, up to `most`, as a draft. `last` is the latest token.
  std::vector<Token> forced_tokens(Token last, size_t most);

  /// Whether the text so far is a whole match.
  bool can_end() const { return matcher_.can_end(state_); }
  /// Whether the text so far is a whole match that nothing can extend.
  bool must_end() const { return matcher_.must_end(state_); }
  /// About the bytes that it holds, without the grammar and the trie, which are shared.
  size_t footprint() const { return matcher_.footprint(); }

 private:
  GrammarMatcher::State state_after(Token token);
  GrammarMatcher::State state_after(std::string_view text, bool special);
  /// The only byte that may follow, and the state after it. Nothing if there is a choice.
  std::optional<std::pair<char, GrammarMatcher::State>> only_step(GrammarMatcher::State state);
  void mark_allowed(std::span<const TokenTrie::Node> nodes, bool special, std::span<uint8_t> allowed);

  std::shared_ptr<const TokenTrie> trie_;
  GrammarMatcher matcher_;
  GrammarMatcher::State state_;
};

}  // namespace lowbit
