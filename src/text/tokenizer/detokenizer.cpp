#include "text/tokenizer/detokenizer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "text/tokenizer/unicode.h"
#include "text/utf8_stream.h"

namespace lowbit {
namespace {

/// The byte of a token such as "<0x0A>".
std::optional<char> parse_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return static_cast<char>(byte);
}

/// A token that starts a word has a space before it, and one that continues a word loses its mark.
std::string spaced_word_piece(std::string_view spelling, const WordPieceModel& model) {
  if (spelling.starts_with(model.continuation_mark))
    return std::string(spelling.substr(model.continuation_mark.size()));
  constexpr std::string_view kClinging[] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
  const auto starts = [&](std::string_view start) { return spelling.starts_with(start); };
  return (model.tidies_spaces && std::ranges::any_of(kClinging, starts) ? "" : " ") + std::string(spelling);
}

}  // namespace

Detokenizer::Detokenizer(const TokenizerDescription& description, std::optional<StringList> pieces)
    : vocabulary_(description.vocabulary) {
  const auto note_step = [this](const auto& step) { this->note(step); };
  for (const NormalizerStep& step : description.normalizer) std::visit(note_step, step);
  for (const PreTokenizerStep& step : description.pre_tokenizer) std::visit(note_step, step);
  if (const auto* model = std::get_if<WordPieceModel>(&description.model)) word_piece_ = *model;
  if (pieces) {
    pieces_ = std::move(*pieces);
    return;
  }
  const auto* bpe = std::get_if<BpeModel>(&description.model);
  pieces_.reserve(vocabulary_.size(), vocabulary_.bytes());
  for (size_t token = 0; token < vocabulary_.size(); ++token) {
    pieces_.push_back(piece_of(static_cast<Token>(token), bpe != nullptr && bpe->byte_fallback));
  }
}

void Detokenizer::note(const step::Replace& replace) {
  if (replace.from == " " && !replace.to.empty()) space_mark_ = replace.to;
}

void Detokenizer::note(const step::Prepend& prepend) {
  // The plain space that a byte-level tokenizer may add stays, as it does in `tokenizers`.
  if (prepend.text == kSpaceMark || (prepend.text == space_mark_ && prepend.text != " ")) dummy_prefix_ = prepend.when;
}

std::string Detokenizer::piece_of(Token token, bool byte_fallback) const {
  const std::string_view spelling = vocabulary_.spelling(token);
  const TokenKind kind = vocabulary_.kind(token);
  if (kind == TokenKind::unused) return {};
  if (kind == TokenKind::special) return std::string(spelling);
  if (word_piece_) return spaced_word_piece(spelling, *word_piece_);
  if (byte_level_) return kind == TokenKind::added ? std::string(spelling) : unspell_bytes(spelling);
  if (const auto byte = byte_fallback ? parse_byte(spelling) : std::nullopt) return {*byte};
  return replace_all(spelling, space_mark_, " ");
}

std::string_view Detokenizer::piece(Token token) const {
  const auto index = static_cast<size_t>(token);
  return index < pieces_.size() ? pieces_[index] : std::string_view();
}

std::optional<Token> Detokenizer::find(std::string_view piece) const {
  if (piece.empty()) return std::nullopt;
  std::string spelled = byte_level_ ? spell_bytes(piece) : replace_all(piece, " ", space_mark_);
  if (word_piece_) spelled = piece[0] == ' ' ? std::string(piece.substr(1)) : word_piece_->continuation_mark + spelled;
  for (const auto token : {vocabulary_.find(piece), vocabulary_.find(spelled), vocabulary_.find_byte(piece[0])}) {
    if (token && this->piece(*token) == piece) return token;
  }
  return std::nullopt;
}

/// As in `tokenizers`, the first token keeps its mark, and a special token is a word.
std::string Detokenizer::decode_word_pieces(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) {
    if (piece(token).empty()) continue;
    const bool is_first = text.empty();
    if (!is_first && vocabulary_.kind(token) == TokenKind::special) text += ' ';
    text += is_first ? vocabulary_.spelling(token) : piece(token);
  }
  Utf8Stream stream;
  text = stream.push(text);
  return text + stream.finish();
}

std::string Detokenizer::decode(std::span<const Token> tokens) const {
  if (word_piece_) return decode_word_pieces(tokens);
  const bool prefix_after_special = dummy_prefix_ && *dummy_prefix_ != step::Prepend::When::if_absent_at_text_start;
  bool has_prefix = strips_leading_space();
  Utf8Stream stream;
  std::string text;
  for (const Token token : tokens) {
    std::string_view bytes = piece(token);
    if (bytes.empty()) continue;
    if (has_prefix && bytes.starts_with(' ')) bytes.remove_prefix(1);
    text += stream.push(bytes);
    has_prefix = prefix_after_special && vocabulary_.kind(token) == TokenKind::special;
  }
  return text + stream.finish();
}

}  // namespace lowbit
