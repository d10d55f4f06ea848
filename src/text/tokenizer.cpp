#include "text/tokenizer.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/error.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/description.h"
#include "text/tokenizer/detokenizer.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/saved_tables.h"
#include "text/tokenizer/unicode.h"
#include "text/tokenizer/unigram.h"
#include "text/tokenizer/word_piece.h"

namespace lowbit {
namespace {

/// Positions within a word are 32 bits, and a text grows when it is respelled.
constexpr size_t kMaxTextBytes = size_t{1} << 30;

void check_text(std::string_view text) {
  if (text.size() > kMaxTextBytes) fail("the text is over 1 GB; cut it into parts");
  const size_t invalid = find_invalid_utf8(text);
  if (invalid != std::string_view::npos) fail("the text is not valid UTF-8 at byte {}; convert it to UTF-8", invalid);
}

/// Calls `on_gap(range)` and `on_match(match)` in the order of a text of `size` bytes.
template <class OnGap, class OnMatch>
void walk(size_t size, const std::vector<AddedTokens::Match>& matches, OnGap on_gap, OnMatch on_match) {
  size_t done = 0;
  for (const AddedTokens::Match& match : matches) {
    if (done < match.taken.begin) on_gap(TextRange{done, match.taken.begin});
    on_match(match);
    done = match.taken.end;
  }
  if (done < size) on_gap(TextRange{done, size});
}

using WordEncoder = std::variant<Bpe, WordPiece, Unigram>;

/// Moves a BPE model out of the description. The others stay there, and must outlive the result.
WordEncoder make_word_encoder(TokenizerDescription& description, std::optional<HashIndex> merge_index) {
  const Vocabulary& vocabulary = description.vocabulary;
  if (const auto* model = std::get_if<WordPieceModel>(&description.model)) return WordPiece(vocabulary, *model);
  if (const auto* model = std::get_if<UnigramModel>(&description.model)) return Unigram(vocabulary, *model);
  return Bpe(vocabulary, std::move(std::get<BpeModel>(description.model)), std::move(merge_index));
}

}  // namespace

bool overlaps(std::span<const TextRange> ranges, TextRange range) {
  auto next = std::ranges::upper_bound(ranges, range.begin, {}, &TextRange::end);
  while (next != ranges.end() && next->begin == next->end) ++next;
  return next != ranges.end() && next->begin < range.end;
}

struct Tokenizer::Pipeline {
  explicit Pipeline(TokenizerTables from)
      : description(std::move(from.description)),
        raw_tokens(description, false),
        normalized_tokens(description, true),
        decoder(description, std::move(from.pieces)),
        pre_tokenizer(description.pre_tokenizer),
        word_encoder(make_word_encoder(description, std::move(from.merge_index))) {}

  bool is_special(Token token) const {
    const Vocabulary& vocabulary = description.vocabulary;
    return static_cast<size_t>(token) < vocabulary.size() && vocabulary.kind(token) == TokenKind::special;
  }

  std::vector<Token> encode(std::string_view text, const StaysText& stays_text) const {
    check_text(text);
    std::vector<Token> tokens;
    const auto add_match = [&](const AddedTokens::Match& match) { tokens.push_back(match.id); };
    const PreTokenizer::WordSink add_word = [&](std::string_view word) {
      std::visit([&](const auto& encoder) { encoder.encode(word, tokens); }, word_encoder);
    };
    const auto add_gap = [&](TextRange gap) {
      const NormalizedText normalized(text.substr(gap.begin, gap.end - gap.begin), description.normalizer);
      const std::string_view part = normalized.text();
      const auto veto = [&](Token id, TextRange range) {
        return stays_text(id, {gap.begin + normalized.origin(range.begin), gap.begin + normalized.origin(range.end)});
      };
      const auto add_rest = [&](TextRange rest) {
        pre_tokenizer.split(part.substr(rest.begin, rest.end - rest.begin), gap.begin + rest.begin == 0, add_word);
      };
      walk(part.size(), normalized_tokens.find_all(part, veto), add_rest, add_match);
    };
    walk(text.size(), raw_tokens.find_all(text, stays_text), add_gap, add_match);
    return tokens;
  }

  /// A BPE model has been moved from here into `word_encoder`.
  TokenizerDescription description;
  AddedTokens raw_tokens;
  AddedTokens normalized_tokens;
  Detokenizer decoder;
  PreTokenizer pre_tokenizer;
  WordEncoder word_encoder;
};

Tokenizer::Tokenizer(const Checkpoint& checkpoint)
    : pipeline_(std::make_unique<Pipeline>(read_tokenizer(checkpoint))) {}
Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, std::span<const TextRange> literal) const {
  return encode_unless(text, [&](Token id, TextRange range) { return is_special(id) && overlaps(literal, range); });
}

std::vector<Token> Tokenizer::encode_unless(std::string_view text, const StaysText& stays_text) const {
  return pipeline_->encode(text, stays_text);
}

size_t Tokenizer::size() const {
  return pipeline_->description.vocabulary.size();
}
std::span<const Token> Tokenizer::prefix() const {
  return pipeline_->description.prefix;
}
std::span<const Token> Tokenizer::suffix() const {
  return pipeline_->description.suffix;
}
const PairFraming& Tokenizer::pair_framing() const {
  return pipeline_->description.pair_framing;
}
bool Tokenizer::is_special(Token token) const {
  return pipeline_->is_special(token);
}

std::string_view Tokenizer::piece(Token token) const {
  return pipeline_->decoder.piece(token);
}
std::optional<Token> Tokenizer::find(std::string_view piece) const {
  return pipeline_->decoder.find(piece);
}
std::string Tokenizer::decode(std::span<const Token> tokens) const {
  return pipeline_->decoder.decode(tokens);
}
bool Tokenizer::strips_leading_space() const {
  return pipeline_->decoder.strips_leading_space();
}

}  // namespace lowbit
