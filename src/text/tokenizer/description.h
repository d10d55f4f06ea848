#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/token.h"
#include "text/tokenizer.h"
#include "text/tokenizer/vocabulary.h"

namespace lowbit {

class Checkpoint;
class Metadata;

/// What SentencePiece writes for a space: "▁".
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

/// GPT-2's pre-tokenizer pattern, which is also the default of ByteLevel.
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// The most steps in each part of tokenizer.json. Each step may multiply the length of a text, and the pre-tokenizer
/// recurses through them.
inline constexpr size_t kMaxTokenizerSteps = 16;

namespace step {

struct Nfc {
  bool operator==(const Nfc&) const = default;
};

struct Replace {
  std::string from;
  std::string to;

  bool operator==(const Replace&) const = default;
};

struct Prepend {
  enum class When { always, if_absent, if_absent_at_text_start };

  std::string text;
  When when = When::always;

  bool operator==(const Prepend&) const = default;
};

/// BertNormalizer. Its stages run in this order.
struct BertNormalize {
  /// Drops control characters, and turns all white space into spaces.
  bool clean = true;
  /// Puts a space on each side of a CJK ideograph.
  bool space_ideographs = true;
  /// NFD, and then the nonspacing marks are dropped.
  bool strip_accents = true;
  bool lowercase = true;

  bool operator==(const BertNormalize&) const = default;
};

/// SentencePiece's normalization rule, which tokenizer.json calls Precompiled. character_map.h has the layout.
struct MapCharacters {
  std::string bytes;

  bool operator==(const MapCharacters&) const = default;
};

/// Drops the white space at the ends of a text.
struct Strip {
  bool left = false;
  bool right = false;

  bool operator==(const Strip&) const = default;
};

/// Replaces each run of two or more spaces by one character.
struct CollapseSpaces {
  std::string to;

  bool operator==(const CollapseSpaces&) const = default;
};

/// Cuts at white space, and drops it.
struct SplitWords {
  /// Each punctuation mark is a word too, as in BERT.
  bool at_punctuation = false;

  bool operator==(const SplitWords&) const = default;
};

/// Cuts a word at each delimiter.
struct Split {
  enum class At { regex, string, digit, punctuation };
  /// What becomes of a delimiter.
  enum class Behavior { isolated, removed, contiguous, merged_with_previous, merged_with_next };

  At at = At::regex;
  std::string pattern{};
  Behavior behavior = Behavior::isolated;
  /// The delimiters are what does not match.
  bool invert = false;

  bool operator==(const Split&) const = default;
};

/// Respells every byte as byte-level vocabularies do.
struct SpellBytes {
  bool operator==(const SpellBytes&) const = default;
};

}  // namespace step

using NormalizerStep = std::variant<step::Nfc, step::Replace, step::Prepend, step::BertNormalize, step::MapCharacters,
                                    step::Strip, step::CollapseSpaces>;
using PreTokenizerStep = std::variant<step::Split, step::Replace, step::Prepend, step::SpellBytes, step::SplitWords>;

/// How a token is matched whole in the text.
struct AddedToken {
  Token id;
  /// Whether the token absorbs the white space on its left, or right.
  bool lstrip = false;
  bool rstrip = false;
  /// If true, the token does not match inside a word.
  bool single_word = false;
  /// If true, the token is matched after the normalizer has run, not before.
  bool normalized = false;
  /// If true, the spelling is already normalized, as that of a SentencePiece piece is.
  bool spelled_normalized = false;
};

struct BpeModel {
  /// In order of priority, highest first.
  std::vector<Merge> merges;
  /// SentencePiece has a score per token in place of merges: any two tokens merge into a third, highest score first.
  std::vector<float> scores;
  /// A word that is in the vocabulary is one token, whatever the merges would make of it.
  bool ignore_merges = false;
  /// A character that is not in the vocabulary becomes its bytes' tokens, else `unknown`, else nothing.
  bool byte_fallback = false;
  std::optional<Token> unknown;
  /// A run of unknown characters is one token.
  bool fuse_unknown = false;
  /// The ids from here on are added tokens alone, which BPE does not know.
  Token end = 0;
};

struct WordPieceModel {
  /// What a token starts with if it continues a word.
  std::string continuation_mark = "##";
  /// A longer word is unknown.
  uint32_t max_word_characters = 100;
  Token unknown = 0;
  /// The ids from here on are added tokens alone, which WordPiece does not know.
  Token end = 0;
  /// Decoding puts no space before ".", "?", "!", "," and English contractions.
  bool tidies_spaces = true;
};

struct UnigramModel {
  /// Each token's log probability. The ids beyond are added tokens alone.
  std::vector<double> scores;
  Token unknown = 0;
};

/// A tokenizer, in terms that do not depend on the file that it came from. Every id in it is in the vocabulary.
struct TokenizerDescription {
  Vocabulary vocabulary;
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  std::variant<BpeModel, WordPieceModel, UnigramModel> model;
  std::vector<Token> prefix;
  std::vector<Token> suffix;
  /// With no post-processor, `tokenizers` puts nothing between two texts, and gives the second type 1.
  PairFraming pair_framing{{}, 0};
};

/// "[CLS] first [SEP] second [SEP]", with type 1 from the second text on.
PairFraming bert_framing(Token separator);
/// "<s> first </s> </s> second </s>", all of type 0.
PairFraming roberta_framing(Token separator);
/// Each text has its own prefix and suffix, and those of the second have type 1.
PairFraming repeated_framing(const TokenizerDescription& description);

/// The pre-tokenizer of a SentencePiece Unigram model: Metaspace, after WhitespaceSplit if it `drops_white_space`.
std::vector<PreTokenizerStep> unigram_steps(bool drops_white_space, bool adds_prefix);

TokenizerDescription read_gguf_tokenizer(const Metadata& metadata);

/// From tokenizer.json, or else from tokenizer.model, or else from vocab.txt.
TokenizerDescription read_folder_tokenizer(const Checkpoint& folder);
/// Each takes the contents of its file, and reads the settings beside it.
TokenizerDescription read_json_tokenizer(std::string text, const Checkpoint& folder);
TokenizerDescription read_sentencepiece_tokenizer(std::string_view bytes, const Checkpoint& folder);
TokenizerDescription read_vocab_txt_tokenizer(std::string_view text, const Checkpoint& folder);

}  // namespace lowbit
