#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "base/error.h"
#include "io/metadata.h"
#include "io/printable.h"
#include "text/known_faults.h"
#include "text/markers.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/gguf_presets.h"
#include "text/tokenizer/gguf_vocabulary.h"

namespace lowbit {
namespace {

struct UsualToken {
  std::string_view role;
  std::string_view spelling;
};

/// For a file that gives no id. llama.cpp takes fixed ids then, which are these tokens only in some vocabularies.
constexpr UsualToken kUsualTokens[] = {{"bos", "<|begin_of_text|>"}, {"bos", "<bos>"}, {"bos", "<s>"},
                                       {"eos", "<|end_of_text|>"},   {"eos", "<eos>"}, {"eos", "</s>"},
                                       {"unknown", "<unk>"},         {"bos", "[CLS]"}, {"seperator", "[SEP]"},
                                       {"unknown", "[UNK]"}};

template <class T>
T required(std::optional<T> value, std::string_view key) {
  if (!value) fail("the GGUF file has no {}, so its tokenizer is incomplete; convert the model again", key);
  return std::move(*value);
}

/// An entry for each token. As in llama.cpp, an absent list is all `usual`, and a longer one is cut.
template <class T>
std::vector<T> per_token(std::optional<std::vector<T>> list, T usual, size_t tokens, std::string_view key) {
  if (!list) return std::vector<T>(tokens, usual);
  if (list->size() < tokens)
    fail("{} has {} entries for {} tokens; convert the model again", key, list->size(), tokens);
  list->resize(tokens);
  return std::move(*list);
}

/// The token that the file gives a role such as "bos". Converters write -1, signed or not, for one that a model lacks.
std::optional<Token> declared_token(const Metadata& metadata, std::string_view role, const Vocabulary& vocabulary) {
  const auto id = metadata.integer(fmt::format("tokenizer.ggml.{}_token_id", role));
  if (!id || static_cast<uint64_t>(*id) >= vocabulary.size()) return std::nullopt;
  return static_cast<Token>(*id);
}

/// `declared_token`, or else the token that usually has the role.
std::optional<Token> role_token(const Metadata& metadata, std::string_view role, const Vocabulary& vocabulary) {
  if (const auto id = declared_token(metadata, role, vocabulary)) return id;
  const auto model = metadata.string("tokenizer.ggml.model");
  const bool trusts_spelling = model == "llama" || model == "bert" || model == "t5";
  for (const UsualToken& usual : kUsualTokens) {
    const auto id = usual.role == role ? vocabulary.find(usual.spelling) : std::nullopt;
    // Qwen has "<s>" and "</s>" as text.
    if (id && (trusts_spelling || vocabulary.kind(*id) == TokenKind::special)) return id;
  }
  return std::nullopt;
}

TokenKind kind_of(int64_t type, std::string_view spelling) {
  switch (type) {
    case kUnknown:  // Older converters gave their padding this type too.
      return spelling.starts_with("[PAD") ? TokenKind::unused : TokenKind::special;
    case kControl:
      return TokenKind::special;
    case kUserDefined:
      return TokenKind::added;
    case kUnused:
      return TokenKind::unused;
    default:
      return TokenKind::normal;
  }
}

/// GGUF marks the WordPiece tokens that start a word with "▁", where vocab.txt marks the others with "##". Older
/// converters left bracketed tokens unmarked.
std::string word_piece_spelling(std::string_view token, TokenKind kind) {
  if (kind == TokenKind::special || kind == TokenKind::unused) return std::string(token);
  if (token.starts_with(kSpaceMark) && token != kSpaceMark) return std::string(token.substr(kSpaceMark.size()));
  return (kind == TokenKind::added || looks_like_marker(token) ? "" : "##") + std::string(token);
}

Vocabulary read_vocabulary(const Metadata& metadata) {
  const auto tokens = required(metadata.strings("tokenizer.ggml.tokens"), "tokenizer.ggml.tokens");
  constexpr std::string_view kTypes = "tokenizer.ggml.token_type";
  const auto types = per_token<int64_t>(metadata.integers(kTypes), kNormal, tokens.size(), kTypes);
  size_t bytes = 0;
  for (const std::string_view token : tokens) bytes += token.size();
  const bool is_word_piece = metadata.string("tokenizer.ggml.model") == "bert";
  StringList spellings;
  spellings.reserve(tokens.size(), bytes);
  std::vector<TokenKind> kinds(tokens.size());
  for (size_t id = 0; id < tokens.size(); ++id) {
    kinds[id] = kind_of(types[id], tokens[id]);
    if (is_word_piece) {
      spellings.push_back(word_piece_spelling(tokens[id], kinds[id]));
    } else {
      spellings.push_back(tokens[id]);
    }
  }
  return {std::move(spellings), std::move(kinds)};
}

/// Converters have typed markers as plain text, which BPE would then spell out in pieces.
void retype_markers(const Metadata& metadata, Vocabulary& vocabulary) {
  const std::span<const std::string_view> lists[] = {kEndsOfTurn, kEndsOfFile, kOpeningMarkers};
  for (const auto list : lists) {
    for (const std::string_view marker : list) {
      if (const auto id = vocabulary.find(marker)) vocabulary.make_special(*id);
    }
  }
  const bool is_word_piece = metadata.string("tokenizer.ggml.model") == "bert";
  for (const std::string_view role : {"bos", "eos", "eot", "eom", "seperator", "unknown"}) {
    if (!is_word_piece && (role == "seperator" || role == "unknown")) continue;
    const auto id = role_token(metadata, role, vocabulary);
    if (id && vocabulary.kind(*id) != TokenKind::unused && looks_like_marker(vocabulary.spelling(*id))) {
      vocabulary.make_special(*id);
    }
  }
}

std::vector<AddedToken> added_tokens_of(const Vocabulary& vocabulary) {
  std::vector<AddedToken> tokens;
  for (Token id = 0; static_cast<size_t>(id) < vocabulary.size(); ++id) {
    if (vocabulary.kind(id) == TokenKind::added || vocabulary.kind(id) == TokenKind::special) tokens.push_back({id});
  }
  return tokens;
}

std::vector<Merge> read_merges(const Metadata& metadata, const Vocabulary& vocabulary) {
  const auto pairs = required(metadata.strings("tokenizer.ggml.merges"), "tokenizer.ggml.merges");
  std::vector<Merge> merges;
  merges.reserve(pairs.size());
  for (const std::string_view pair : pairs) vocabulary.append_merge(pair, merges);
  return merges;
}

std::vector<float> read_scores(const Metadata& metadata, size_t tokens) {
  constexpr std::string_view kScores = "tokenizer.ggml.scores";
  auto scores = per_token(metadata.numbers(kScores), 0.0F, tokens, kScores);
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    fail("tokenizer.ggml.scores holds a NaN; convert the model again");
  }
  return scores;
}

/// Ollama's files of Gemma 4 say "llama", though their scores do not give the order of its merges.
std::string_view tokenizer_model(const Metadata& metadata) {
  const std::string_view model = required(metadata.string("tokenizer.ggml.model"), "tokenizer.ggml.model");
  const bool is_gemma4 =
      metadata.string("tokenizer.ggml.pre") == "gemma4" && metadata.contains("tokenizer.ggml.merges");
  return model == "llama" && is_gemma4 ? "gemma4" : model;
}

const GgufPreset& preset_of(const Metadata& metadata) {
  if (tokenizer_model(metadata) == "gemma4") return gguf_preset("gemma4");
  const auto repaired = repaired_pre_tokenizer(metadata);
  return gguf_preset(repaired ? *repaired : required(metadata.string("tokenizer.ggml.pre"), "tokenizer.ggml.pre"));
}

/// By its architecture, or by its name if it was recast as Llama.
bool is_phi3(const Metadata& metadata) {
  std::string name(metadata.string("general.name").value_or(""));
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  return metadata.string("general.architecture") == "phi3" || name.find("phi-3") != std::string::npos ||
         name.find("phi3") != std::string::npos;
}

void describe_sentencepiece(const Metadata& metadata, bool prefix_by_default, TokenizerDescription& description) {
  const Vocabulary& vocabulary = description.vocabulary;
  description.normalizer.emplace_back(step::Replace{" ", std::string(kSpaceMark)});
  if (metadata.boolean("tokenizer.ggml.add_space_prefix").value_or(prefix_by_default)) {
    description.pre_tokenizer.emplace_back(step::Prepend{std::string(kSpaceMark)});
  } else if (metadata.string("tokenizer.ggml.metaspace.prepend_scheme") == "first") {
    description.pre_tokenizer.emplace_back(
        step::Prepend{std::string(kSpaceMark), step::Prepend::When::if_absent_at_text_start});
  }
  auto& model = std::get<BpeModel>(description.model);
  model.byte_fallback = true;
  model.fuse_unknown = true;
  model.unknown = role_token(metadata, "unknown", vocabulary);

  // GGUF has no place for the flags of added tokens. Phi-3's markers absorb the white space after them (rstrip).
  const bool phi3 = is_phi3(metadata);
  for (AddedToken& token : description.added_tokens) {
    const std::string_view spelling = vocabulary.spelling(token.id);
    token.rstrip = phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>";
    // A user-defined token may be spelled with spaces or with their marks.
    token.normalized = !token.rstrip && vocabulary.kind(token.id) == TokenKind::added;
  }
}

void describe_merges(const Metadata& metadata, const GgufPreset& preset, TokenizerDescription& description) {
  if (preset.marks_spaces) {
    describe_sentencepiece(metadata, false, description);
  } else {
    add_preset_steps(preset, description);
  }
  auto& model = std::get<BpeModel>(description.model);
  model.merges = read_merges(metadata, description.vocabulary);
  model.ignore_merges = preset.ignore_merges;
}

/// The token at one end of a text, if the model has it: `role` is "bos" or "eos".
std::vector<Token> read_affix(const Metadata& metadata, std::string_view role, bool by_default,
                              const Vocabulary& vocabulary) {
  if (!metadata.boolean(fmt::format("tokenizer.ggml.add_{}_token", role)).value_or(by_default)) return {};
  const auto id = role_token(metadata, role, vocabulary);
  return id ? std::vector{*id} : std::vector<Token>();
}

Token required_token(const Metadata& metadata, std::string_view role, const Vocabulary& vocabulary) {
  return required(role_token(metadata, role, vocabulary), fmt::format("tokenizer.ggml.{}_token_id", role));
}

void describe_word_piece(const Metadata& metadata, TokenizerDescription& description) {
  const Vocabulary& vocabulary = description.vocabulary;
  const bool lowercase = metadata.boolean("tokenizer.ggml.normalizer.lowercase").value_or(true);
  const bool strips = metadata.boolean("tokenizer.ggml.normalizer.strip_accents").value_or(lowercase);
  description.normalizer = {step::BertNormalize{.strip_accents = strips, .lowercase = lowercase}};
  description.pre_tokenizer = {step::SplitWords{.at_punctuation = true}};
  description.model = WordPieceModel{.unknown = required_token(metadata, "unknown", vocabulary),
                                     .end = static_cast<Token>(vocabulary.size())};
  for (AddedToken& token : description.added_tokens) token.normalized = vocabulary.kind(token.id) == TokenKind::added;
  // As in llama.cpp, these go around a text whatever add_bos_token and add_eos_token say.
  description.prefix = {required_token(metadata, "bos", vocabulary)};
  description.suffix = {required_token(metadata, "seperator", vocabulary)};
  description.pair_framing = bert_framing(description.suffix[0]);
}

/// The suffix of the first text, and then the separator token if the file adds one.
PairFraming read_separators(const Metadata& metadata, bool by_default, const TokenizerDescription& description) {
  PairFraming framing{description.suffix, std::nullopt};
  if (metadata.boolean("tokenizer.ggml.add_sep_token").value_or(by_default)) {
    auto id = declared_token(metadata, "seperator", description.vocabulary);
    if (!id) id = role_token(metadata, "eos", description.vocabulary);
    if (id) framing.separator.push_back(*id);
  }
  return framing;
}

void describe_unigram(const Metadata& metadata, TokenizerDescription& description) {
  const Vocabulary& vocabulary = description.vocabulary;
  constexpr std::string_view kMap = "tokenizer.ggml.precompiled_charsmap";
  if (const auto values = metadata.integers(kMap); values && !values->empty()) {
    std::string bytes;
    for (const int64_t value : *values) bytes += static_cast<char>(value);
    description.normalizer.emplace_back(checked_character_map(std::move(bytes), kMap));
  }
  const bool drops_spaces = metadata.boolean("tokenizer.ggml.remove_extra_whitespaces").value_or(false);
  const bool adds_prefix = drops_spaces || metadata.boolean("tokenizer.ggml.add_space_prefix").value_or(false);
  description.pre_tokenizer = unigram_steps(drops_spaces, adds_prefix);
  const std::vector<float> scores = read_scores(metadata, vocabulary.size());
  description.model = UnigramModel{{scores.begin(), scores.end()}, required_token(metadata, "unknown", vocabulary)};
  description.prefix = read_affix(metadata, "bos", false, vocabulary);
  description.suffix = read_affix(metadata, "eos", true, vocabulary);
  // Older files have no add_sep_token. XLM-RoBERTa takes the token, and T5, which has no prefix, does not.
  description.pair_framing = read_separators(metadata, !description.prefix.empty(), description);
}

void describe_bpe(const Metadata& metadata, std::string_view model, TokenizerDescription& description) {
  const Vocabulary& vocabulary = description.vocabulary;
  std::get<BpeModel>(description.model).end = static_cast<Token>(vocabulary.size());
  bool adds_bos = true;
  if (model == "llama") {
    describe_sentencepiece(metadata, true, description);
    std::get<BpeModel>(description.model).scores = read_scores(metadata, vocabulary.size());
  } else {
    const GgufPreset& preset = preset_of(metadata);
    describe_merges(metadata, preset, description);
    adds_bos = preset.adds_bos;
  }
  description.prefix = read_affix(metadata, "bos", adds_bos, vocabulary);
  // The first files of Gemma 4 say that it takes no BOS, which it needs.
  if (const auto bos = role_token(metadata, "bos", vocabulary); bos && model == "gemma4") description.prefix = {*bos};
  description.suffix = read_affix(metadata, "eos", false, vocabulary);
  const bool is_roberta = metadata.boolean("tokenizer.ggml.add_sep_token").value_or(false);
  description.pair_framing = is_roberta ? read_separators(metadata, true, description) : repeated_framing(description);
}

}  // namespace

TokenizerDescription read_gguf_tokenizer(const Metadata& metadata) {
  const std::string_view model = tokenizer_model(metadata);
  if (model != "gpt2" && model != "llama" && model != "gemma4" && model != "bert" && model != "t5") {
    fail("unknown tokenizer model \"{}\" (lowbit knows gpt2, llama, gemma4, bert and t5); use another model",
         printable(model));
  }
  TokenizerDescription description;
  description.vocabulary = read_vocabulary(metadata);
  retype_markers(metadata, description.vocabulary);
  description.added_tokens = added_tokens_of(description.vocabulary);
  if (model == "bert") {
    describe_word_piece(metadata, description);
  } else if (model == "t5") {
    describe_unigram(metadata, description);
  } else {
    describe_bpe(metadata, model, description);
  }
  return description;
}

}  // namespace lowbit
