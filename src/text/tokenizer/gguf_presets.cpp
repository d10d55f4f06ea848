#include "text/tokenizer/gguf_presets.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "base/error.h"
#include "io/printable.h"
#include "text/tokenizer/gguf_vocabulary.h"

namespace lowbit {
namespace {

// The parts of which most patterns are made.
constexpr std::string_view kContractions = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
constexpr std::string_view kLetters = R"([^\r\n\p{L}\p{N}]?\p{L}+)";
constexpr std::string_view kOneDigit = R"(\p{N})";
constexpr std::string_view kThreeDigits = R"(\p{N}{1,3})";
constexpr std::string_view kAllDigits = R"(\p{N}+)";
/// 1234567 becomes 1, 234 and 567.
constexpr std::string_view kThousands = R"(\p{N}{1,3}(?=(?:\p{N}{3})*+(?!\p{N})))";
/// The same, but not in a number that runs into a word, such as 1234th.
constexpr std::string_view kThousandsAtWordEnd = R"(\d{1,3}(?=(?:\d{3})*+(?![\p{L}\p{M}\p{N}\p{Pc}])))";
constexpr std::string_view kSymbols = R"( ?[^\s\p{L}\p{N}]+[\r\n]*)";
constexpr std::string_view kSymbolsAndSlashes = R"( ?[^\s\p{L}\p{N}]+[\r\n/]*)";
constexpr std::string_view kSpaceRuns = R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kSpaceRunsByLine = R"(\s*[\r\n]|\s+(?!\S)|\s+)";
constexpr std::string_view kFalconPunctuation = R"([\p{P}$+<=>^~|`]+)";
constexpr std::string_view kHanAndKana = R"([\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+)";
constexpr std::string_view kBloomWords = R"( ?[^(\s|.,!?\x{2026}\x{3002}\x{FF0C}\x{3001}\x{964}\x{6D4}\x{60C})]+)";

constexpr std::string_view kDeepSeekScripts = R"([\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}]+)";
constexpr std::string_view kDeepSeek3Words = R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)";
constexpr std::string_view kDeepSeek3Symbols = R"( ?[\p{P}\p{S}]+[\r\n]*)";
constexpr std::string_view kDeepSeekPunctuation =
    R"(\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+)";
/// The letters that have a case, as DeepSeek LLM lists them.
constexpr std::string_view kDeepSeekLetters =
    R"(\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293}\x{295}-\x{2AF})"
    R"(\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C}\x{38E}-\x{3A1})"
    R"(\x{3A3}-\x{3F5}\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5}\x{13A0}-\x{13F5})"
    R"(\x{13F8}-\x{13FD}\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B}\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A})"
    R"(\x{1E00}-\x{1F15}\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45}\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B})"
    R"(\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}-\x{1FB4}\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC})"
    R"(\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB}\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107})"
    R"(\x{210A}-\x{2113}\x{2115}\x{2119}-\x{211D}\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139})"
    R"(\x{213C}-\x{213F}\x{2145}-\x{2149}\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4})"
    R"(\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}\x{A680}-\x{A69B}\x{A722}-\x{A76F}\x{A771}-\x{A787})"
    R"(\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A})"
    R"(\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2})"
    R"(\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+)";

step::Split cut_at_any(std::initializer_list<std::string_view> alternatives) {
  step::Split split;
  for (const std::string_view each : alternatives) split.pattern.append(split.pattern.empty() ? "" : "|").append(each);
  return split;
}

step::Split cut_at(std::string_view pattern) {
  return cut_at_any({pattern});
}

/// Words that also end where a capital follows a small letter, each with what `tail` matches.
std::string cased_words(std::string_view tail = {}) {
  return fmt::format("{0}{1}*{2}+{3}|{0}{1}+{2}*{3}", R"([^\r\n\p{L}\p{N}]?)", R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])",
                     R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])", tail);
}

/// The presets that split words as GPT-2 does, and perhaps further.
std::vector<GgufPreset> presets_after_gpt2() {
  const step::Split gpt2 = cut_at(kGpt2Pattern);
  const step::Split triples = cut_at("[0-9][0-9][0-9]");
  return {
      {.names = {"gpt-2", "phi-2", "mpt", "olmo", "jais", "trillion", "granite-docling", "exaone4", "gigachat",
                 "a.x-4.0", "mellum", "modern-bert", "roberta-bpe", "jina-es", "jina-de", "jina-v1-en", "jina-v2-es",
                 "jina-v2-de", "jina-v2-code"},
       .cuts = {gpt2}},
      {.names = {"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b", "mellum2"},
       .cuts = {{.at = step::Split::At::digit}, gpt2}},
      {.names = {"falcon"}, .cuts = {cut_at(kFalconPunctuation), gpt2, triples}},
      // As bitnet.cpp has them. llama.cpp takes falcon3 for Llama 3.
      {.names = {"falcon3", "falcon_e"}, .cuts = {cut_at(kFalconPunctuation), gpt2, cut_at("[0-9]")}},
      {.names = {"default"}, .cuts = {cut_at(R"([\p{P}$+<=>^~|]+)"), gpt2, cut_at(kAllDigits), triples}},
      {.names = {"chameleon"},
       .cuts = {cut_at("<sentinel:[0-9]+>"), cut_at("IMGIMG[A-I]{1,4}Z"), cut_at(R"([\t\n]|    |  )"),
                cut_at(kOneDigit), cut_at(R"([\p{P}!-/:-@\[-`{-~])"), gpt2},
       .adds_bos = true},
  };
}

/// Variations on the pattern of GPT-4.
std::vector<GgufPreset> presets_after_gpt4() {
  const auto gpt4 = [](std::string_view letters, std::string_view digits, std::string_view symbols = kSymbols,
                       std::string_view spaces = kSpaceRuns) {
    return cut_at_any({kContractions, letters, digits, symbols, spaces});
  };
  const step::Split llama3 = gpt4(kLetters, kThreeDigits);
  const step::Split qwen2 = gpt4(kLetters, kOneDigit);
  std::string halving_spaces = R"(\s*[\r\n]+)";
  for (int run = 512; run >= 4; run /= 2) halving_spaces += fmt::format(R"(|\s{{{}}}(?!\S))", run);
  return {
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon-h1", "midm-2.0", "lfm2", "jina-v5-nano"},
       .cuts = {llama3},
       .ignore_merges = true,
       .adds_bos = true},
      {.names = {"smaug-bpe", "glm4", "glm5"}, .cuts = {llama3}, .ignore_merges = true},
      {.names = {"dbrx", "chatglm-bpe"}, .cuts = {llama3}},
      {.names = {"qwen2", "deepseek-r1-qwen"}, .cuts = {qwen2}, .nfc = true},
      {.names = {"stablelm2", "hunyuan", "solar-open", "grok-2", "megrez", "kormo", "f2llmv2", "domyn-edge"},
       .cuts = {qwen2}},
      {.names = {"qwen35"},
       .cuts = {gpt4(R"([^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+)", kOneDigit, R"( ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)")},
       .nfc = true},
      {.names = {"bailingmoe", "bailingmoe2", "llada-moe"},
       .cuts = {gpt4(kLetters, kOneDigit, kSymbols, kSpaceRunsByLine)}},
      {.names = {"seed-coder"}, .cuts = {gpt4(kLetters, kOneDigit, R"( ?[^\s\p{L}\p{N}]+)")}},
      {.names = {"minicpm5"}, .cuts = {cut_at(kThreeDigits), gpt4(kLetters, kAllDigits)}, .ignore_merges = true},
      {.names = {"laguna"}, .cuts = {cut_at(R"([^\n]+|\n+)"), qwen2}},
      {.names = {"ufakzeka"}, .cuts = {cut_at_any({kLetters, kOneDigit, kSymbols, kSpaceRuns})}},
      {.names = {"k2-horizon"}, .cuts = {gpt4(R"([^\r\n\p{L}\p{N}]?[\p{L}\p{M}\x{200C}\x{200D}]+)", kThreeDigits)}},
      {.names = {"jais-2"}, .cuts = {gpt4(kLetters, kThreeDigits, kSymbols, halving_spaces + R"(|\s{1,2}(?!\S)|\s)")}},
      {.names = {"exaone-moe"},
       .cuts = {gpt4(R"([^\r\n\p{L}\p{N}]?\p{L}[\p{L}\p{M}]*+(?: \p{L}[\p{L}\p{M}]*+)*+)", kOneDigit,
                     R"( ?[^\s\p{L}\p{N}]+[\r\n/]?)", kSpaceRunsByLine)}},
  };
}

/// Variations on the pattern of GPT-4o.
std::vector<GgufPreset> presets_after_gpt4o() {
  const std::string words = cased_words(fmt::format("{}?", kContractions));
  const step::Split gpt4o = cut_at_any({words, kThreeDigits, kSymbolsAndSlashes, kSpaceRuns});
  const step::Split youtu_scripts =
      cut_at_any({R"([\x{AC00}-\x{D7A3}\x{3131}-\x{318E}]+)",
                  R"([\x{FF01}\x{2026}\x{201C}\x{201D}\x{2018}\x{2019}\x{2014}\x{FF1A}\x{FF1B}\x{FF0C})"
                  R"(\x{3001}-\x{303F}\x{FE30}-\x{FE4F}]+)",
                  R"([\x{3105}-\x{312F}]+)", kHanAndKana});
  return {
      {.names = {"gpt-4o", "llama4", "kanana2", "talkie", "minimax-m2"}, .cuts = {gpt4o}},
      {.names = {"inkling2", "granite-embed-multi-97m"}, .cuts = {gpt4o}, .ignore_merges = true},
      {.names = {"tiny_aya", "cohere2moe"}, .cuts = {cut_at(kThousandsAtWordEnd), gpt4o}},
      {.names = {"tekken", "pixtral"},
       .cuts = {cut_at_any({cased_words(), kOneDigit, kSymbolsAndSlashes, kSpaceRuns})},
       .ignore_merges = true,
       .adds_bos = true},
      {.names = {"tekken-num3"},
       .cuts = {cut_at_any({cased_words(), kThousands, kSymbolsAndSlashes, kSpaceRuns})},
       .ignore_merges = true,
       .adds_bos = true},
      {.names = {"youtu"},
       .cuts = {youtu_scripts, cut_at_any({words, kOneDigit, kSymbolsAndSlashes, kSpaceRuns})},
       .ignore_merges = true},
      {.names = {"flint"},
       .cuts = {cut_at(kThreeDigits), cut_at(kHanAndKana), cut_at_any({words, kDeepSeek3Symbols, kSpaceRuns})}},
  };
}

std::vector<GgufPreset> other_presets() {
  const step::Split line_ends = cut_at(R"([\r\n])");
  return {
      {.names = {"deepseek-llm"},
       .cuts = {line_ends, cut_at(kDeepSeekLetters), cut_at(kDeepSeekPunctuation), cut_at(R"((?<!\s)\s+$)"),
                cut_at(kDeepSeekScripts), cut_at(kAllDigits)}},
      {.names = {"deepseek-coder"},
       .cuts = {line_ends, cut_at(R"(\s?\p{L}+)"), cut_at(R"(\s?\p{P}+)"), cut_at(kDeepSeekScripts),
                cut_at(kOneDigit)}},
      {.names = {"deepseek-v3", "hunyuan-dense", "hy_v4", "joyai-llm"},
       .cuts = {cut_at(kThreeDigits), cut_at(kHanAndKana),
                cut_at_any({kDeepSeek3Words, kDeepSeek3Symbols, kSpaceRuns})}},
      {.names = {"spark2_5"},
       .cuts = {cut_at(kThreeDigits), cut_at(kHanAndKana),
                cut_at_any({kDeepSeek3Words, R"( ?[\p{P}\p{S}]+|[\r\n]|\s+(?!\S)|\s+)"}), cut_at(kOneDigit)}},
      {.names = {"bloom", "poro-chat", "gpt3-finnish"}, .cuts = {cut_at(kBloomWords)}},
      {.names = {"viking"}, .cuts = {cut_at(kBloomWords), cut_at(kOneDigit)}},
      {.names = {"superbpe"}, .cuts = {cut_at(kThousands)}},
      {.names = {"zonos3"}, .cuts = {cut_at(R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S))")}},
      {.names = {"gemma4", "granite-embed-multi-311m"}, .adds_bos = true, .marks_spaces = true},
      {.names = {"sarvam-moe", "domyn-small"}, .marks_spaces = true},
  };
}

const std::vector<GgufPreset>& all_presets() {
  static const std::vector<GgufPreset> presets = [] {
    std::vector<GgufPreset> all;
    for (const auto& group : {presets_after_gpt2(), presets_after_gpt4(), presets_after_gpt4o(), other_presets()}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    return all;
  }();
  return presets;
}

}  // namespace

const GgufPreset& gguf_preset(std::string_view name) {
  for (const GgufPreset& preset : all_presets()) {
    if (std::ranges::find(preset.names, name) != preset.names.end()) return preset;
  }
  fail("unknown pre-tokenizer \"{}\"; use the model's Hugging Face folder", printable(name));
}

void add_preset_steps(const GgufPreset& preset, TokenizerDescription& description) {
  if (preset.nfc) description.normalizer.emplace_back(step::Nfc{});
  description.pre_tokenizer.assign(preset.cuts.begin(), preset.cuts.end());
  description.pre_tokenizer.emplace_back(step::SpellBytes{});
}

std::optional<std::string_view> find_gguf_preset(const TokenizerDescription& description) {
  // A preset's pattern that ends in |\s+ covers all of any text, so keeping only its matches equals splitting at them.
  std::vector<PreTokenizerStep> steps = description.pre_tokenizer;
  for (PreTokenizerStep& each : steps) {
    auto* split = std::get_if<step::Split>(&each);
    if (split == nullptr || split->at != step::Split::At::regex || !split->pattern.ends_with(R"(|\s+)")) continue;
    if (split->invert && split->behavior == step::Split::Behavior::removed) *split = {.pattern = split->pattern};
  }
  for (const GgufPreset& preset : all_presets()) {
    TokenizerDescription known;
    add_preset_steps(preset, known);
    if (!preset.marks_spaces && known.normalizer == description.normalizer && known.pre_tokenizer == steps &&
        preset.ignore_merges == std::get<BpeModel>(description.model).ignore_merges) {
      return preset.names.front();
    }
  }
  return std::nullopt;
}

}  // namespace lowbit
