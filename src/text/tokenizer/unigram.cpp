#include "text/tokenizer/unigram.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// SentencePiece scores an unknown character this far below the worst token.
constexpr double kUnknownPenalty = 10;

/// The best way to cut a word up to some byte.
struct BestCut {
  double score = 0;
  Token last = 0;
  /// The length of the last token, or 0 while no cut ends here.
  uint32_t bytes = 0;
};

double lowest_score(const Vocabulary& vocabulary, const std::vector<double>& scores) {
  double lowest = std::numeric_limits<double>::infinity();
  for (size_t id = 0; id < scores.size(); ++id) {
    if (vocabulary.kind(static_cast<Token>(id)) != TokenKind::unused) lowest = std::min(lowest, scores[id]);
  }
  return lowest;
}

}  // namespace

Unigram::Unigram(const Vocabulary& vocabulary, const UnigramModel& model)
    : vocabulary_(vocabulary),
      model_(model),
      longest_spelling_(vocabulary.longest_spelling()),
      unknown_score_(lowest_score(vocabulary, model.scores) - kUnknownPenalty) {}

void Unigram::encode(std::string_view word, std::vector<Token>& tokens) const {
  std::vector<BestCut> best(word.size() + 1);
  for (size_t at = 0; at < word.size();) {
    // Of two cuts with one score, that with the longer last token comes first, and stays.
    const auto offer = [&](Token id, size_t bytes, double score) {
      const double sum = best[at].score + score;
      BestCut& cut = best[at + bytes];
      if (cut.bytes == 0 || sum > cut.score) cut = {sum, id, static_cast<uint32_t>(bytes)};
    };
    const size_t size = character_at(word, at).size;
    bool is_known = false;
    vocabulary_.for_each_prefix({}, word.substr(at), longest_spelling_, [&](Token id, size_t bytes) {
      if (static_cast<size_t>(id) >= model_.scores.size() || vocabulary_.kind(id) == TokenKind::special) return;
      offer(id, bytes, model_.scores[static_cast<size_t>(id)]);
      is_known = is_known || bytes == size;
    });
    if (!is_known) offer(model_.unknown, size, unknown_score_);
    at += size;
  }
  const auto before = std::ssize(tokens);
  for (size_t end = word.size(); end > 0; end -= best[end].bytes) {
    const Token id = best[end].last;
    if (id != model_.unknown || end == word.size() || tokens.back() != id) tokens.push_back(id);
  }
  std::reverse(tokens.begin() + before, tokens.end());
}

}  // namespace lowbit
