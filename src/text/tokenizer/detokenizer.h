#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/tokenizer/description.h"

namespace lowbit {

/// Tokens back to text, by undoing what the normalizer and the pre-tokenizer do to spaces and bytes.
class Detokenizer {
 public:
  /// The description's vocabulary must outlive it. The pieces are built, unless they were saved.
  explicit Detokenizer(const TokenizerDescription& description, std::optional<StringList> pieces = {});

  const StringList& pieces() const { return pieces_; }

  /// See the members of Tokenizer with the same names.
  std::string_view piece(Token token) const;
  std::optional<Token> find(std::string_view piece) const;
  std::string decode(std::span<const Token> tokens) const;
  bool strips_leading_space() const { return dummy_prefix_ || word_piece_; }

 private:
  void note(const step::Replace& replace);
  void note(const step::Prepend& prepend);
  void note(step::SpellBytes) { byte_level_ = true; }
  /// The other steps cannot be undone.
  void note(const auto&) {}

  std::string piece_of(Token token, bool byte_fallback) const;
  std::string decode_word_pieces(std::span<const Token> tokens) const;

  const Vocabulary& vocabulary_;
  std::optional<WordPieceModel> word_piece_;
  bool byte_level_ = false;
  std::string space_mark_ = " ";
  /// When the encoder puts a space before a text.
  std::optional<step::Prepend::When> dummy_prefix_;
  StringList pieces_;
};

}  // namespace lowbit
