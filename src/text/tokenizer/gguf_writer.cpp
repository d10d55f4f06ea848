#include "text/tokenizer/gguf_writer.h"

#include <algorithm>
#include <limits>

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
  void operator()(step::SpellBytes) const { refuse("pre-tokenizer"); }
  void operator()(step::SplitWords) const { refuse("pre-tokenizer"); }
  void operator()(const auto&) const { refuse("normalizer"); }

  bool marks_spaces = false;
  bool adds_space = false;
};

bool has_byte_fallback(const TokenizerDescription& description) {
  const auto* model = std::get_if<BpeModel>(&description.model);
  return model != nullptr && model->byte_fallback;
}

TokenType type_of(const TokenizerDescription& description, Token token) {
  const std::string_view spelling = description.vocabulary.spelling(token);
  const TokenKind kind = description.vocabulary.kind(token);
  const auto* unigram = std::get_if<UnigramModel>(&description.model);
  if (unigram != nullptr && token == unigram->unknown) return kUnknown;
  if (kind == TokenKind::special) return kControl;
  if (kind == TokenKind::added) return kUserDefined;
  const bool is_byte = spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>');
  return has_byte_fallback(description) && is_byte ? kByte : kNormal;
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
  const auto* word_piece = std::get_if<WordPieceModel>(&description.model);
  const std::vector<bool> left_to_merges = pieces_left_to_merges(description);
  for (Token token = 0; static_cast<size_t>(token) < rows; ++token) {
    if (static_cast<size_t>(token) >= vocabulary.size() || vocabulary.kind(token) == TokenKind::unused) {
      spellings.push_back(fmt::format("[PAD{}]", token));
      types.push_back(kUnused);
      continue;
    }
    const TokenType type = left_to_merges[token] ? kNormal : type_of(description, token);
    // llama.cpp looks for these before it marks spaces.
    const bool with_spaces = type == kUserDefined && has_byte_fallback(description);
    std::string spelling(vocabulary.spelling(token));
    if (word_piece != nullptr && type == kNormal) {
      const std::string& mark = word_piece->continuation_mark;
      if (spelling.starts_with(mark)) {
        spelling.erase(0, mark.size());
      } else {
        spelling.insert(0, kSpaceMark);
      }
    }
    spellings.push_back(with_spaces ? replace_all(spelling, kSpaceMark, " ") : spelling);
    types.push_back(static_cast<int32_t>(type));
  }
  gguf.add_array("tokenizer.ggml.tokens", spellings);
  gguf.add_array("tokenizer.ggml.token_type", types);
}

void write_byte_level(const TokenizerDescription& description, GgufWriter& gguf) {
  const std::optional<std::string_view> preset = find_gguf_preset(description);
  if (!preset) refuse("pre-tokenizer");
  std::vector<std::string> pairs;
  for (const Merge& merge : std::get<BpeModel>(description.model).merges) {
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

  const std::vector<Merge>& merges = std::get<BpeModel>(description.model).merges;
  std::vector<float> scores(rows, -static_cast<float>(merges.size()));
  const std::vector<float>& own = std::get<BpeModel>(description.model).scores;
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

void write_word_piece(const TokenizerDescription& description, const WordPieceModel& model, GgufWriter& gguf) {
  const auto& steps = description.normalizer;
  const auto* options = steps.size() == 1 ? std::get_if<step::BertNormalize>(steps.data()) : nullptr;
  if (options == nullptr || !options->clean || !options->space_ideographs) refuse("normalizer");
  if (description.pre_tokenizer != std::vector<PreTokenizerStep>{step::SplitWords{.at_punctuation = true}}) {
    refuse("pre-tokenizer");
  }
  if (model.continuation_mark.empty()) refuse("continuing_subword_prefix");
  if (model.max_word_characters != WordPieceModel().max_word_characters) refuse("longest word");
  if (description.prefix.empty() || description.suffix.empty()) refuse("post-processor");
  gguf.add_string("tokenizer.ggml.model", "bert");
  gguf.add_string("tokenizer.ggml.pre", "default");
  gguf.add_bool("tokenizer.ggml.normalizer.lowercase", options->lowercase);
  gguf.add_bool("tokenizer.ggml.normalizer.strip_accents", options->strip_accents);
}

/// llama.cpp takes the map only as an array of bytes.
void write_character_map(const step::MapCharacters& map, GgufWriter& gguf) {
  constexpr std::string_view kKey = "tokenizer.ggml.precompiled_charsmap";
  std::string entry;
  const auto add = [&](auto value) { entry.append(reinterpret_cast<const char*>(&value), sizeof value); };
  add(uint64_t{kKey.size()});
  entry += kKey;
  add(GgufValue::array);
  add(GgufValue::u8);
  add(uint64_t{map.bytes.size()});
  entry += map.bytes;
  gguf.add_raw(std::as_bytes(std::span(entry)));
}

void write_unigram(const TokenizerDescription& description, const UnigramModel& model, size_t rows, GgufWriter& gguf) {
  bool drops_spaces = description.pre_tokenizer == unigram_steps(true, true);
  const bool adds_prefix = drops_spaces || description.pre_tokenizer == unigram_steps(false, true);
  if (!adds_prefix && description.pre_tokenizer != unigram_steps(false, false)) refuse("pre-tokenizer");
  // Strip and CollapseSpaces are how transformers spells SentencePiece's remove_extra_whitespaces.
  for (const NormalizerStep& each : description.normalizer) {
    if (const auto* map = std::get_if<step::MapCharacters>(&each)) {
      write_character_map(*map, gguf);
    } else if (adds_prefix &&
               (std::holds_alternative<step::Strip>(each) || std::holds_alternative<step::CollapseSpaces>(each))) {
      drops_spaces = true;
    } else {
      refuse("normalizer");
    }
  }
  std::vector<float> scores(rows);
  for (size_t id = 0; id < std::min(rows, model.scores.size()); ++id) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    scores[id] = static_cast<float>(std::clamp(model.scores[id], -kLargest, kLargest));
  }
  gguf.add_string("tokenizer.ggml.model", "t5");
  gguf.add_string("tokenizer.ggml.pre", "default");
  gguf.add_array("tokenizer.ggml.scores", scores);
  gguf.add_bool("tokenizer.ggml.add_space_prefix", adds_prefix);
  gguf.add_bool("tokenizer.ggml.remove_extra_whitespaces", drops_spaces);
}

}  // namespace

std::optional<Token> gguf_separator(const TokenizerDescription& description) {
  if (description.suffix.size() != 1) return std::nullopt;
  const Token last = description.suffix[0];
  const bool doubles = description.pair_framing.separator == roberta_framing(last).separator &&
                       !description.pair_framing.second_type_from;
  return doubles || std::holds_alternative<WordPieceModel>(description.model) ? std::optional(last) : std::nullopt;
}

void write_gguf_tokenizer(const TokenizerDescription& description, size_t rows, GgufWriter& gguf) {
  if (description.prefix.size() > 1 || description.suffix.size() > 1) refuse("post-processor");
  const auto* bpe = std::get_if<BpeModel>(&description.model);
  if (bpe != nullptr && !bpe->byte_fallback && !bpe->scores.empty()) refuse("lack of byte tokens");
  if (const auto* word_piece = std::get_if<WordPieceModel>(&description.model)) {
    write_word_piece(description, *word_piece, gguf);
  } else if (const auto* unigram = std::get_if<UnigramModel>(&description.model)) {
    write_unigram(description, *unigram, rows, gguf);
  } else if (has_byte_fallback(description)) {
    write_sentencepiece(description, rows, gguf);
  } else {
    write_byte_level(description, gguf);
  }
  write_tokens(description, rows, gguf);
  gguf.add_bool("tokenizer.ggml.add_bos_token", !description.prefix.empty());
  gguf.add_bool("tokenizer.ggml.add_eos_token", !description.suffix.empty());
  const bool adds_separator = gguf_separator(description) && description.pair_framing.separator.size() == 2;
  if (bpe == nullptr || adds_separator) gguf.add_bool("tokenizer.ggml.add_sep_token", adds_separator);
}

}  // namespace lowbit
