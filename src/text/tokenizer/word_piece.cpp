#include "text/tokenizer/word_piece.h"

#include <algorithm>

#include "text/tokenizer/unicode.h"

namespace lowbit {

WordPiece::WordPiece(const Vocabulary& vocabulary, const WordPieceModel& model)
    : vocabulary_(vocabulary), model_(model), longest_spelling_(vocabulary.longest_spelling()) {}

std::optional<WordPiece::Match> WordPiece::longest_match(std::string_view mark, std::string_view rest) const {
  const auto is_piece = [&](Token id) { return id < model_.end && vocabulary_.kind(id) != TokenKind::special; };
  if (rest.size() <= longest_spelling_) {
    // Most words are one token.
    if (const auto id = vocabulary_.find(mark, rest); id && is_piece(*id)) return Match{*id, rest.size()};
  }
  std::optional<Match> longest;
  vocabulary_.for_each_prefix(mark, rest, longest_spelling_, [&](Token id, size_t bytes) {
    if (is_piece(id)) longest = {id, bytes};
  });
  return longest;
}

void WordPiece::encode(std::string_view word, std::vector<Token>& tokens) const {
  const size_t most = model_.max_word_characters;
  if (word.size() > most && std::ranges::count_if(word, starts_character) > static_cast<ptrdiff_t>(most)) {
    return tokens.push_back(model_.unknown);
  }
  const size_t before = tokens.size();
  for (std::string_view mark; !word.empty(); mark = model_.continuation_mark) {
    const auto match = longest_match(mark, word);
    if (!match) {
      tokens.resize(before);
      return tokens.push_back(model_.unknown);
    }
    tokens.push_back(match->id);
    word.remove_prefix(match->bytes);
  }
}

}  // namespace lowbit
