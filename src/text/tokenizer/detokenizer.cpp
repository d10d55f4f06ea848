#include "text/tokenizer/detokenizer.h"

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

}  // namespace

Detokenizer::Detokenizer(const TokenizerDescription& description, std::optional<StringList> pieces)
    : vocabulary_(description.vocabulary) {
  const auto note_step = [this](const auto& step) { this->note(step); };
  for (const NormalizerStep& step : description.normalizer) std::visit(note_step, step);
  for (const PreTokenizerStep& step : description.pre_tokenizer) std::visit(note_step, step);
  if (pieces) {
    pieces_ = std::move(*pieces);
    return;
  }
  pieces_.reserve(vocabulary_.size(), vocabulary_.bytes());
  for (size_t token = 0; token < vocabulary_.size(); ++token) {
    pieces_.push_back(piece_of(static_cast<Token>(token), description.model.byte_fallback));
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
  const std::string spelled = byte_level_ ? spell_bytes(piece) : replace_all(piece, " ", space_mark_);
  for (const auto token : {vocabulary_.find(piece), vocabulary_.find(spelled), vocabulary_.find_byte(piece[0])}) {
    if (token && this->piece(*token) == piece) return token;
  }
  return std::nullopt;
}

std::string Detokenizer::decode(std::span<const Token> tokens) const {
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
