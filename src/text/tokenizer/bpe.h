#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer/description.h"

namespace lowbit {

/// Byte-pair encoding: a word starts as a token per character, and the best pair of neighbours merges until none can.
/// It never makes a special token, so one that is typed as text stays text.
class Bpe {
 public:
  /// The vocabulary must outlive it. The index is built, unless it was saved.
  Bpe(const Vocabulary& vocabulary, BpeModel model, std::optional<HashIndex> merge_index = {});

  const HashIndex& merge_index() const { return merge_index_; }

  void encode(std::string_view word, std::vector<Token>& tokens) const;

 private:
  /// The lowest rank merges first.
  struct Pairing {
    uint32_t rank;
    Token merged;
  };
  class Word;

  std::optional<Token> find(std::string_view head, std::string_view tail = {}) const;
  std::optional<Pairing> pair(Token left, Token right) const;
  void append_characters(std::string_view word, std::vector<Token>& tokens) const;
  bool append_bytes(std::string_view character, std::vector<Token>& tokens) const;

  const Vocabulary& vocabulary_;
  BpeModel model_;
  HashIndex merge_index_;
};

}  // namespace lowbit
