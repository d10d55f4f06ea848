#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace lowbit {

class Checkpoint;

/// The bytes [begin, end) of a text.
struct TextRange {
  size_t begin;
  size_t end;
};

/// Whether `range` shares a byte with any of `ranges`, which are ascending and disjoint.
bool overlaps(std::span<const TextRange> ranges, TextRange range);

/// How the model frames two texts, such as a query and a passage: prefix(), the first, `separator`, the second,
/// suffix().
struct PairFraming {
  std::vector<Token> separator;
  /// The tokens from this index of `separator` on have type 1. Nothing if all have type 0.
  std::optional<size_t> second_type_from;
};

/// Text to token ids and back, as the model's tokenizer.json or GGUF vocabulary defines it. Immutable and thread-safe.
class Tokenizer {
 public:
  /// Keeps no reference to the checkpoint.
  explicit Tokenizer(const Checkpoint& checkpoint);
  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  size_t size() const;

  /// Adds no token of its own. Special tokens in the text are parsed, except those that overlap one of the `literal`
  /// ranges (ascending and disjoint), which stay text.
  std::vector<Token> encode(std::string_view text, std::span<const TextRange> literal = {}) const;

  /// Returns true if the added token that the text spells at this range must stay text.
  using StaysText = std::function<bool(Token token, TextRange range)>;
  std::vector<Token> encode_unless(std::string_view text, const StaysText& stays_text) const;

  /// What the model expects before, and after, a raw text: usually a beginning-of-text token or nothing.
  std::span<const Token> prefix() const;
  std::span<const Token> suffix() const;
  const PairFraming& pair_framing() const;

  /// The bytes that a token adds to a text, which may be part of a character. Empty for an id beyond the vocabulary.
  std::string_view piece(Token token) const;
  /// The text that `encode` would turn into these tokens, special tokens included.
  std::string decode(std::span<const Token> tokens) const;
  /// Whether `decode` drops the first space of a text, which `encode` put there (as SentencePiece does).
  bool strips_leading_space() const;

  bool is_special(Token token) const;
  /// The token, special or not, whose piece is exactly this.
  std::optional<Token> find(std::string_view piece) const;

 private:
  struct Pipeline;
  std::unique_ptr<const Pipeline> pipeline_;
};

}  // namespace lowbit
