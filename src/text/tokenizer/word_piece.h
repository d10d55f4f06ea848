#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer/description.h"

namespace lowbit {

/// WordPiece: a word is cut from the left, each time at the longest token. One that cannot be cut is a single unknown
/// token. It makes no other special token, so one that is typed as text stays text.
class WordPiece {
 public:
  /// Both must outlive it.
  WordPiece(const Vocabulary& vocabulary, const WordPieceModel& model);

  void encode(std::string_view word, std::vector<Token>& tokens) const;

 private:
  struct Match {
    Token id;
    /// How much of the word the token covers.
    size_t bytes;
  };

  /// The longest token that is spelled as `mark` and then a start of `rest`.
  std::optional<Match> longest_match(std::string_view mark, std::string_view rest) const;

  const Vocabulary& vocabulary_;
  const WordPieceModel& model_;
  size_t longest_spelling_;
};

}  // namespace lowbit
