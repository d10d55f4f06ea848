#include "text/tokenizer/gguf_writer.h"

#include <algorithm>

#include "base/error.h"
#include "text/markers.h"
#include "text/tokenizer/gguf_vocabulary.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

[[noreturn]] void refuse(std::string_view part) {
  fail("GGUF cannot express the {} of this model's tokenizer; keep the packed file, or the original folder", part);
}

/// Follows the steps that a SentencePiece tokenizer may have.
struct SentencePieceSteps {
  void operator()(const step::Replace& step) {
    if (step.from != " " || step.to != kSpaceMark) refuse("replacements");
    marks_spaces = true;
  }
  void operator()(const step::Prepend& step) {
    if (step.text != kSpaceMark) refuse("prefix");
    adds_space = true;
  }
  /// Gemma splits at spaces after replacing them all, which does nothing.
  void operator()(const step::Split& step) const {
    if (!marks_spaces || step.at != step::Split::At::string || step.pattern != " ") refuse("pre-tokenizer");
  }
  void operator()(step::Nfc) const { refuse("normalizer"); }
  void operator()(step::SpellBytes) const { refuse("pre-tokenizer"); }

  bool marks_spaces = false;
  bool adds_space = false;
};

TokenType type_of(const TokenizerDescription& description, Token token) {
  const std::string_view spelling = description.vocabulary.spelling(token);
  const TokenKind kind = description.vocabulary.kind(token);
  if (kind == TokenKind::special) return kControl;
  if (kind == TokenKind::added) return kUserDefined;
  const bool is_byte = spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>');
  return description.model.byte_fallback && is_byte ? kByte : kNormal;
}

/// With add_space_prefix, llama.cpp puts a space after each user-defined token, and SentencePiece puts none after a
/// user-defined piece. Such pieces are left to the merges, as llama.cpp's converter leaves them, unless they are
/// markers.
std::vector<bool> pieces_left_to_merges(const TokenizerDescription& description) {
  std::vector<bool> left(description.vocabulary.size());
  const auto is_prefix = [](const NormalizerStep& step) { return std::holds_alternative<step::Prepend>(step); };
  if (std::ranges::none_of(description.normalizer, is_prefix)) return left;
  for (const AddedToken& token : description.added_tokens) {
    left[token.id] = token.spelled_normalized && !looks_like_marker(description.vocabulary.spelling(token.id));
  }
  return left;
}

void write_tokens(const TokenizerDescription& description, size_t rows, GgufWriter& gguf) {
  const Vocabulary& vocabulary = description.vocabulary;
  std::vector<std::string> spellings;
  std::vector<int32_t> types;
  const std::vector<bool> left_to_merges = pieces_left_to_merges(description);
  for (Token token = 0; static_cast<size_t>(token) < rows; ++token) {
    if (static_cast<size_t>(token) >= vocabulary.size() || vocabulary.kind(token) == TokenKind::unused) {
      spellings.push_back(fmt::format("[PAD{}]", token));
      types.push_back(kUnused);
      continue;
    }
    const TokenType type = left_to_merges[token] ? kNormal : type_of(description, token);
    // llama.cpp looks for these before it marks spaces.
    const bool with_spaces = type == kUserDefined && description.model.byte_fallback;
    const std::string_view spelling = vocabulary.spelling(token);
    spellings.push_back(with_spaces ? replace_all(spelling, kSpaceMark, " ") : std::string(spelling));
    types.push_back(static_cast<int32_t>(type));
  }
  gguf.add_array("tokenizer.ggml.tokens", spellings);
  gguf.add_array("tokenizer.ggml.token_type", types);
}

void write_byte_level(const TokenizerDescription& description, GgufWriter& gguf) {
  const std::optional<std::string_view> preset = find_gguf_preset(description);
  if (!preset) refuse("pre-tokenizer");
  std::vector<std::string> pairs;
  for (const Merge& merge : description.model.merges) {
    const std::string_view both = description.vocabulary.spelling(merge.merged);
    pairs.push_back(fmt::format("{} {}", both.substr(0, merge.left_bytes), both.substr(merge.left_bytes)));
  }
  gguf.add_string("tokenizer.ggml.model", "gpt2");
  gguf.add_string("tokenizer.ggml.pre", *preset);
  gguf.add_array("tokenizer.ggml.merges", pairs);
  gguf.add_bool("tokenizer.ggml.add_space_prefix", false);
  const auto is_nfc = [](const NormalizerStep& step) { return std::holds_alternative<step::Nfc>(step); };
  if (std::ranges::any_of(description.normalizer, is_nfc)) gguf.add_bool("tokenizer.ggml.normalizer.nfc", true);
}

/// tokenizer.model has the scores, and tokenizer.json lists the merges in the order of their tokens' scores.
void write_sentencepiece(const TokenizerDescription& description, size_t rows, GgufWriter& gguf) {
  SentencePieceSteps steps;
  for (const NormalizerStep& step : description.normalizer) std::visit(steps, step);
  for (const PreTokenizerStep& step : description.pre_tokenizer) std::visit(steps, step);
  if (!steps.marks_spaces) refuse("spaces");

  const std::vector<Merge>& merges = description.model.merges;
  std::vector<float> scores(rows, -static_cast<float>(merges.size()));
  const std::vector<float>& own = description.model.scores;
  std::copy_n(own.begin(), std::min(own.size(), rows), scores.begin());
  for (size_t rank = merges.size(); rank-- > 0;) {
    const auto token = static_cast<size_t>(merges[rank].merged);
    if (token < rows) scores[token] = -static_cast<float>(rank);
  }
  gguf.add_string("tokenizer.ggml.model", "llama");
  gguf.add_string("tokenizer.ggml.pre", "default");
  gguf.add_array("tokenizer.ggml.scores", scores);
  gguf.add_bool("tokenizer.ggml.add_space_prefix", steps.adds_space);
}

}  // namespace

void write_gguf_tokenizer(const TokenizerDescription& description, size_t rows, GgufWriter& gguf) {
  if (description.prefix.size() > 1 || description.suffix.size() > 1) refuse("post-processor");
  if (!description.model.byte_fallback && !description.model.scores.empty()) refuse("lack of byte tokens");
  if (description.model.byte_fallback) {
    write_sentencepiece(description, rows, gguf);
  } else {
    write_byte_level(description, gguf);
  }
  write_tokens(description, rows, gguf);
  gguf.add_bool("tokenizer.ggml.add_bos_token", !description.prefix.empty());
  gguf.add_bool("tokenizer.ggml.add_eos_token", !description.suffix.empty());
}

}  // namespace lowbit
