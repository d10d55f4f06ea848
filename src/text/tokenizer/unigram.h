#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer/description.h"

namespace lowbit {

/// Unigram: a word is cut into the tokens whose scores have the highest sum, by Viterbi's algorithm. A run of
/// characters that no token covers is a single unknown token. It makes no other special token, so one that is typed as
/// text stays text.
class Unigram {
 public:
  /// Both must outlive it.
  Unigram(const Vocabulary& vocabulary, const UnigramModel& model);

  void encode(std::string_view word, std::vector<Token>& tokens) const;

 private:
  const Vocabulary& vocabulary_;
  const UnigramModel& model_;
  size_t longest_spelling_;
  /// The score of a character that has no token.
  double unknown_score_;
};

}  // namespace lowbit
