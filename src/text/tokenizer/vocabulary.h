#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "text/tokenizer/tables.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {

inline constexpr size_t kMaxTokens = size_t{1} << 20;
inline constexpr size_t kMaxMerges = size_t{1} << 21;
inline constexpr size_t kMaxTokenBytes = 4096;
/// A limit on the total bytes of all tokens. Constrained decoding takes 16 times as much.
inline constexpr size_t kMaxVocabularyBytes = size_t{16} << 20;
/// How far the ids of a file may run past the tokens that it lists.
inline constexpr size_t kMaxUnusedIds = 1 << 16;

/// An Error unless a file's id is below `limit`.
Token checked_token_id(uint64_t id, size_t limit);

enum class TokenKind : uint8_t {
  /// Part of the model that cuts words.
  normal,
  /// Matched in the text before that model runs.
  added,
  /// An added token that is markup, not text.
  special,
  /// Padding of the embedding table, or a gap between ids.
  unused,
};

/// A BPE merge, stored as the merged token and the length of its left side. Loading then looks up one spelling for each
/// merge, not three.
struct Merge {
  Token merged;
  uint32_t left_bytes;

  bool operator==(const Merge&) const = default;
};

/// Every token as its file spells it ("Ġthe", "▁the", "<0x0A>"), by id and by spelling.
class Vocabulary {
 public:
  Vocabulary() = default;
  /// Takes a kind for each spelling. Of two tokens with one spelling, `find` gives the first.
  Vocabulary(StringList spellings, std::vector<TokenKind> kinds);

  size_t size() const { return kinds_.size(); }
  size_t bytes() const { return spellings_.bytes(); }
  std::string_view spelling(Token token) const { return spellings_[static_cast<size_t>(token)]; }
  TokenKind kind(Token token) const { return kinds_[static_cast<size_t>(token)]; }
  /// The token's kind must not be `unused`.
  void make_special(Token token) { kinds_[static_cast<size_t>(token)] = TokenKind::special; }

  /// The token spelled as the two strings joined.
  std::optional<Token> find(std::string_view head, std::string_view tail = {}) const;
  /// Calls `on_token(token, n)` for each token that is spelled as `head` and then the first n bytes of `text`, for n
  /// from 1 to `most_bytes` in turn. No n ends inside a character.
  template <class OnToken>
  void for_each_prefix(std::string_view head, std::string_view text, size_t most_bytes, OnToken on_token) const {
    uint64_t hash = extend_hash(kEmptyHash, head);
    for (size_t size = 1; size <= std::min(text.size(), most_bytes); ++size) {
      hash = extend_hash(hash, {&text[size - 1], 1});
      if (size < text.size() && !starts_character(text[size])) continue;
      const auto has_key = [&](uint32_t row) { return is_spelled(row, head, text.substr(0, size)); };
      const uint32_t token = index_.find(HashIndex::mix(hash), has_key);
      if (token != HashIndex::kNone) on_token(static_cast<Token>(token), size);
    }
  }
  /// In bytes. It takes a pass over the tokens.
  size_t longest_spelling() const;
  /// SentencePiece's token for a byte that is part of no other: "<0x0A>".
  std::optional<Token> find_byte(char byte) const;

  /// An Error unless the two sides joined are a token.
  void append_merge(std::string_view left, std::string_view right, std::vector<Merge>& merges) const;
  /// Appends a merge that is written as "left right".
  void append_merge(std::string_view pair, std::vector<Merge>& merges) const;

  /// For saved_tables.cpp: the members, and whether restored ones are safe to use.
  void fields(auto& archive) { archive(spellings_, kinds_, index_); }
  bool is_sound() const {
    return size() > 0 && size() <= kMaxTokens && bytes() <= kMaxVocabularyBytes &&
           spellings_.is_sound(size(), kMaxTokenBytes) && index_.is_sound(size());
  }

 private:
  static constexpr uint64_t kEmptyHash = 0xCBF29CE484222325;

  /// FNV-1a, which does not depend on where a spelling is cut.
  static uint64_t extend_hash(uint64_t hash, std::string_view bytes) {
    for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
    return hash;
  }
  static uint64_t hash_of(std::string_view head, std::string_view tail) {
    return HashIndex::mix(extend_hash(extend_hash(kEmptyHash, head), tail));
  }

  bool is_spelled(uint32_t token, std::string_view head, std::string_view tail) const;

  StringList spellings_;
  std::vector<TokenKind> kinds_;
  HashIndex index_;
};

}  // namespace lowbit
