#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "io/metadata.h"
#include "io/printable.h"
#include "text/known_faults.h"
#include "text/tokenizer/gguf_vocabulary.h"

namespace lowbit {
namespace {

constexpr std::string_view kLlama3Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                                            R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                           R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// What a value of tokenizer.ggml.pre stands for: the parts of a byte-level tokenizer.json that GGUF leaves out.
struct Preset {
  std::string_view name;
  std::string_view pattern;
  bool nfc = false;
  bool splits_digits = false;
  bool ignore_merges = false;
  /// Unless the file says.
  bool adds_bos = false;
};

constexpr Preset kPresets[] = {
    {.name = "llama-bpe", .pattern = kLlama3Pattern, .ignore_merges = true, .adds_bos = true},
    {.name = "llama3", .pattern = kLlama3Pattern, .ignore_merges = true, .adds_bos = true},
    {.name = "llama-v3", .pattern = kLlama3Pattern, .ignore_merges = true, .adds_bos = true},
    {.name = "falcon3", .pattern = kLlama3Pattern, .ignore_merges = true, .adds_bos = true},
    {.name = "falcon_e", .pattern = kLlama3Pattern, .ignore_merges = true, .adds_bos = true},
    {.name = "smaug-bpe", .pattern = kLlama3Pattern, .ignore_merges = true},  // SmolLM3
    {.name = "smollm", .pattern = kGpt2Pattern, .splits_digits = true},
    {.name = "qwen2", .pattern = kQwen2Pattern, .nfc = true},
    {.name = "deepseek-r1-qwen", .pattern = kQwen2Pattern, .nfc = true},
    {.name = "tekken", .pattern = kTekkenPattern, .ignore_merges = true, .adds_bos = true},
    {.name = "gpt-4o", .pattern = kGpt4oPattern},  // Phi-4-mini
    {.name = "gpt-2", .pattern = kGpt2Pattern},
};

template <class T>
T required(std::optional<T> value, std::string_view key) {
  if (!value) fail("the GGUF file has no {}, so its tokenizer is incomplete; convert the model again", key);
  return std::move(*value);
}

void check_length(size_t length, size_t tokens, std::string_view key) {
  if (length != tokens) fail("{} has {} entries for {} tokens; convert the model again", key, length, tokens);
}

std::optional<Token> read_id(const Metadata& metadata, std::string_view key, size_t tokens) {
  const auto id = metadata.integer(key);
  if (!id) return std::nullopt;
  if (*id < 0 || static_cast<uint64_t>(*id) >= tokens) {
    fail("{} is {}, but there are {} tokens; convert the model again", key, *id, tokens);
  }
  return static_cast<Token>(*id);
}

TokenKind kind_of(int64_t type, std::string_view spelling) {
  switch (type) {
    case kNormal:
    case kByte:
      return TokenKind::normal;
    case kUnknown:  // Older converters gave their padding this type too.
      return spelling.starts_with("[PAD") ? TokenKind::unused : TokenKind::special;
    case kControl:
      return TokenKind::special;
    case kUserDefined:
      return TokenKind::added;
    case kUnused:
      return TokenKind::unused;
    default:
      fail("tokenizer.ggml.token_type holds the unknown type {}; convert the model again", type);
  }
}

Vocabulary read_vocabulary(const Metadata& metadata) {
  const auto tokens = required(metadata.strings("tokenizer.ggml.tokens"), "tokenizer.ggml.tokens");
  const auto types = required(metadata.integers("tokenizer.ggml.token_type"), "tokenizer.ggml.token_type");
  check_length(types.size(), tokens.size(), "tokenizer.ggml.token_type");
  size_t bytes = 0;
  for (const std::string_view token : tokens) bytes += token.size();
  StringList spellings;
  spellings.reserve(tokens.size(), bytes);
  std::vector<TokenKind> kinds(tokens.size());
  for (size_t id = 0; id < tokens.size(); ++id) {
    spellings.push_back(tokens[id]);
    kinds[id] = kind_of(types[id], tokens[id]);
  }
  return {std::move(spellings), std::move(kinds)};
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
  auto scores = required(metadata.numbers("tokenizer.ggml.scores"), "tokenizer.ggml.scores");
  check_length(scores.size(), tokens, "tokenizer.ggml.scores");
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    fail("tokenizer.ggml.scores holds a NaN; convert the model again");
  }
  return scores;
}

std::string_view preset_name(const Metadata& metadata) {
  if (const auto name = metadata.string("tokenizer.ggml.pre")) return *name;
  if (const auto name = repaired_pre_tokenizer(metadata)) return *name;
  fail(
      "the GGUF file does not name its pre-tokenizer (tokenizer.ggml.pre); convert the model again with a current "
      "converter, or use its Hugging Face folder");
}

const Preset& find_preset(std::string_view name) {
  std::string known;
  for (const Preset& preset : kPresets) {
    if (preset.name == name) return preset;
    known.append(known.empty() ? "" : ", ").append(preset.name);
  }
  fail("unknown pre-tokenizer \"{}\" (lowbit knows {}); use the model's Hugging Face folder", printable(name), known);
}

void add_steps(const Preset& preset, TokenizerDescription& description) {
  if (preset.nfc) description.normalizer.emplace_back(step::Nfc{});
  if (preset.splits_digits) description.pre_tokenizer.emplace_back(step::Split{.at = step::Split::At::digit});
  description.pre_tokenizer.emplace_back(step::Split{.pattern = std::string(preset.pattern)});
  description.pre_tokenizer.emplace_back(step::SpellBytes{});
}

void describe_byte_level(const Metadata& metadata, const Preset& preset, TokenizerDescription& description) {
  if (metadata.boolean("tokenizer.ggml.add_space_prefix").value_or(false)) {
    fail("tokenizer.ggml.add_space_prefix is not supported for byte-level BPE; use the model's Hugging Face folder");
  }
  add_steps(preset, description);
  description.model.merges = read_merges(metadata, description.vocabulary);
  description.model.ignore_merges = preset.ignore_merges;
}

void describe_sentencepiece(const Metadata& metadata, bool prefix_by_default, TokenizerDescription& description) {
  const Vocabulary& vocabulary = description.vocabulary;
  if (metadata.boolean("tokenizer.ggml.remove_extra_whitespaces").value_or(false)) {
    fail("tokenizer.ggml.remove_extra_whitespaces is not supported; use another model");
  }
  description.normalizer.emplace_back(step::Replace{" ", std::string(kSpaceMark)});
  if (metadata.boolean("tokenizer.ggml.add_space_prefix").value_or(prefix_by_default)) {
    description.pre_tokenizer.emplace_back(step::Prepend{std::string(kSpaceMark)});
  }
  description.model.byte_fallback = true;
  description.model.fuse_unknown = true;
  description.model.unknown = read_id(metadata, "tokenizer.ggml.unknown_token_id", vocabulary.size());
  if (!description.model.unknown) description.model.unknown = vocabulary.find("<unk>");

  // GGUF has no place for the flags of added tokens. Phi-3's markers take in the white space after them.
  const bool phi3 = metadata.string("general.architecture") == "phi3";
  for (AddedToken& token : description.added_tokens) {
    const std::string_view spelling = vocabulary.spelling(token.id);
    token.rstrip = phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>";
    // A user-defined token may be spelled with spaces or with their marks.
    token.normalized = !token.rstrip && vocabulary.kind(token.id) == TokenKind::added;
  }
}

/// The token at one end of a text: `end` is "bos" or "eos".
std::vector<Token> read_affix(const Metadata& metadata, std::string_view end, bool by_default,
                              const Vocabulary& vocabulary) {
  if (!metadata.boolean(fmt::format("tokenizer.ggml.add_{}_token", end)).value_or(by_default)) return {};
  const std::string key = fmt::format("tokenizer.ggml.{}_token_id", end);
  const auto id = read_id(metadata, key, vocabulary.size());
  // SentencePiece files may leave out the ids of its standard tokens.
  return {required(id ? id : vocabulary.find(end == "bos" ? "<s>" : "</s>"), key)};
}

}  // namespace

std::optional<std::string_view> find_gguf_preset(const TokenizerDescription& description) {
  // Every preset's pattern matches all of any text, so keeping only its matches is the same as cutting at them.
  std::vector<PreTokenizerStep> steps = description.pre_tokenizer;
  for (PreTokenizerStep& each : steps) {
    auto* split = std::get_if<step::Split>(&each);
    if (split == nullptr || split->at != step::Split::At::regex) continue;
    if (split->invert && split->behavior == step::Split::Behavior::removed) *split = {.pattern = split->pattern};
  }
  for (const Preset& preset : kPresets) {
    TokenizerDescription known;
    add_steps(preset, known);
    if (known.normalizer == description.normalizer && known.pre_tokenizer == steps &&
        preset.ignore_merges == description.model.ignore_merges) {
      return preset.name;
    }
  }
  return std::nullopt;
}

TokenizerDescription read_gguf_tokenizer(const Metadata& metadata) {
  const std::string_view model = required(metadata.string("tokenizer.ggml.model"), "tokenizer.ggml.model");
  if (model != "gpt2" && model != "llama" && model != "gemma4") {
    fail("unknown tokenizer model \"{}\" (lowbit knows gpt2, llama and gemma4); use another model", printable(model));
  }
  TokenizerDescription description;
  description.vocabulary = read_vocabulary(metadata);
  const Vocabulary& vocabulary = description.vocabulary;
  description.added_tokens = added_tokens_of(vocabulary);
  description.model.end = static_cast<Token>(vocabulary.size());

  bool adds_bos = true;
  if (model == "gpt2") {
    const Preset& preset = find_preset(preset_name(metadata));
    describe_byte_level(metadata, preset, description);
    adds_bos = preset.adds_bos;
  } else if (model == "llama") {
    describe_sentencepiece(metadata, true, description);
    description.model.scores = read_scores(metadata, vocabulary.size());
  } else {
    describe_sentencepiece(metadata, false, description);
    description.model.merges = read_merges(metadata, vocabulary);
  }
  description.prefix = read_affix(metadata, "bos", adds_bos, vocabulary);
  description.suffix = read_affix(metadata, "eos", false, vocabulary);
  return description;
}

}  // namespace lowbit
