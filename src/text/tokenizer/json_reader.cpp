#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/base64.h"
#include "base/error.h"
#include "io/checkpoint.h"
#include "io/printable.h"
#include "text/markers.h"
#include "text/named_tokens.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/description.h"
#include "text/tokenizer/json_component.h"
#include "text/tokenizer/json_file.h"
#include "text/tokenizer/json_post_processor.h"
#include "text/tokenizer/tokenizer_classes.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace json_component {
namespace {

using step::Prepend;
using step::Split;

/// The components in order, with each Sequence replaced by its list.
void flatten(const Tree& component, const char* list, std::vector<const Tree*>& parts) {
  if (component.is_null()) return;
  if (type_of(component) == "Sequence") {
    allow(component, {list});
    for (const Tree& part : component.at(list)) flatten(part, list, parts);
    return;
  }
  if (parts.size() == kMaxTokenizerSteps)
    fail("tokenizer.json has more than {} {}; use another model", kMaxTokenizerSteps, list);
  parts.push_back(&component);
}

std::vector<const Tree*> parts_of(const Tree& component, const char* list) {
  std::vector<const Tree*> parts;
  flatten(component, list, parts);
  return parts;
}

std::string read_character(const Tree& value, std::string_view what) {
  auto text = value.get<std::string>();
  if (text.empty() || character_at(text, 0).size != text.size()) refuse(what, text);
  return text;
}

std::string read_string_pattern(const Tree& component) {
  allow(component.at("pattern"), {"String"});
  auto text = component.at("pattern").at("String").get<std::string>();
  if (text.empty()) refuse("pattern", text);
  return text;
}

void read_precompiled(const Tree& part, std::vector<NormalizerStep>& steps) {
  allow(part, {"precompiled_charsmap"});
  const auto maps = [](const NormalizerStep& step) { return std::holds_alternative<step::MapCharacters>(step); };
  if (std::ranges::any_of(steps, maps)) refuse("repeated normalizer", "Precompiled");
  std::optional<std::string> bytes = decode_base64(part.at("precompiled_charsmap").get_ref<const std::string&>());
  if (!bytes) fail("the character map in tokenizer.json is damaged: it is not base64; download the model again");
  steps.emplace_back(checked_character_map(std::move(*bytes), "tokenizer.json"));
}

step::BertNormalize read_bert_normalizer(const Tree& part) {
  allow(part, {"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool lowercase = part.at("lowercase").get<bool>();
  const Tree& strips = tree_member(part, "strip_accents");
  return {part.at("clean_text").get<bool>(), part.at("handle_chinese_chars").get<bool>(),
          strips.is_null() ? lowercase : strips.get<bool>(), lowercase};
}

NormalizerStep read_replace(const Tree& part) {
  allow(part, {"pattern", "content"});
  std::string to = read_character(part.at("content"), "replacement");
  if (tree_member(part.at("pattern"), "Regex") == " {2,}") return step::CollapseSpaces{std::move(to)};
  return step::Replace{read_string_pattern(part), std::move(to)};
}

void read_normalizer(const Tree& part, std::vector<NormalizerStep>& steps) {
  const std::string type = type_of(part);
  if (type == "NFC") {
    allow(part, {});
    steps.emplace_back(step::Nfc{});
  } else if (type == "Prepend") {
    allow(part, {"prepend"});
    steps.emplace_back(Prepend{read_character(part.at("prepend"), "prefix")});
  } else if (type == "Replace") {
    steps.push_back(read_replace(part));
  } else if (type == "Strip") {
    allow(part, {"strip_left", "strip_right"});
    steps.emplace_back(step::Strip{part.at("strip_left").get<bool>(), part.at("strip_right").get<bool>()});
  } else if (type == "BertNormalizer") {
    steps.emplace_back(read_bert_normalizer(part));
  } else if (type == "Precompiled") {
    read_precompiled(part, steps);
  } else {
    refuse("normalizer", type);
  }
}

Split::Behavior read_behavior(const Tree& part) {
  const std::string name = part.value("behavior", "Isolated");
  if (name == "Isolated") return Split::Behavior::isolated;
  if (name == "Removed") return Split::Behavior::removed;
  if (name == "Contiguous") return Split::Behavior::contiguous;
  if (name == "MergedWithPrevious") return Split::Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Split::Behavior::merged_with_next;
  refuse("behavior", name);
}

Split read_split(const Tree& part) {
  allow(part, {"pattern", "behavior", "invert"});
  const Tree& regex = tree_member(part.at("pattern"), "Regex");
  return {regex.is_null() ? Split::At::string : Split::At::regex,
          regex.is_null() ? read_string_pattern(part) : regex.get<std::string>(), read_behavior(part),
          part.value("invert", false)};
}

void read_byte_level(const Tree& part, std::vector<PreTokenizerStep>& steps) {
  allow(part, {"add_prefix_space", "trim_offsets", "use_regex"});
  const auto spells_bytes = [](const PreTokenizerStep& step) { return std::holds_alternative<step::SpellBytes>(step); };
  if (std::ranges::any_of(steps, spells_bytes)) refuse("repeated pre-tokenizer", "ByteLevel");
  if (part.at("add_prefix_space").get<bool>()) steps.emplace_back(Prepend{" ", Prepend::When::if_absent});
  if (part.value("use_regex", true)) steps.emplace_back(Split{.pattern = std::string(kGpt2Pattern)});
  steps.emplace_back(step::SpellBytes{});
}

void read_metaspace(const Tree& part, std::vector<PreTokenizerStep>& steps) {
  allow(part, {"replacement", "str_rep", "add_prefix_space", "prepend_scheme", "split"});
  const std::string mark = read_character(part.at("replacement"), "replacement");
  const std::string scheme = part.value("add_prefix_space", true) ? part.value("prepend_scheme", "always") : "never";
  steps.emplace_back(step::Replace{" ", mark});
  if (scheme == "always") {
    steps.emplace_back(Prepend{mark, Prepend::When::if_absent});
  } else if (scheme == "first") {
    steps.emplace_back(Prepend{mark, Prepend::When::if_absent_at_text_start});
  } else if (scheme != "never") {
    refuse("prepend_scheme", scheme);
  }
  if (part.value("split", true)) steps.emplace_back(Split{Split::At::string, mark, Split::Behavior::merged_with_next});
}

void read_pre_tokenizer(const Tree& part, std::vector<PreTokenizerStep>& steps) {
  const std::string type = type_of(part);
  if (type == "ByteLevel") {
    read_byte_level(part, steps);
  } else if (type == "Metaspace") {
    read_metaspace(part, steps);
  } else if (type == "Split") {
    steps.emplace_back(read_split(part));
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    allow(part, {});
    steps.emplace_back(step::SplitWords{.at_punctuation = type == "BertPreTokenizer"});
  } else if (type == "Digits") {
    allow(part, {"individual_digits"});
    const bool individual = part.at("individual_digits").get<bool>();
    steps.emplace_back(
        Split{Split::At::digit, "", individual ? Split::Behavior::isolated : Split::Behavior::contiguous});
  } else if (type == "Punctuation") {
    allow(part, {"behavior"});
    steps.emplace_back(Split{Split::At::punctuation, "", read_behavior(part)});
  } else {
    refuse("pre-tokenizer", type);
  }
}

/// Decoding is derived from the encoder, so the file's decoder may only be one that undoes it.
void read_decoder(const Tree& part, TokenizerDescription& description) {
  const std::string type = type_of(part);
  auto* model = std::get_if<WordPieceModel>(&description.model);
  if (model != nullptr && type == "WordPiece" && part.at("prefix") == model->continuation_mark) {
    model->tidies_spaces = part.value("cleanup", true);
    return;
  }
  const bool restores_spaces = type == "Replace" && part.at("content") == " ";
  const bool strips_prefix =
      type == "Strip" && part.at("content") == " " && part.at("start") <= 1 && part.at("stop") == 0;
  const bool plain = type == "ByteLevel" || type == "Metaspace" || type == "ByteFallback" || type == "Fuse";
  if (!restores_spaces && !strips_prefix && !plain) refuse("decoder", type);
}

/// Gathers tokens by id, from the model's vocabulary and then from the lists of added tokens.
class TokenSlots {
 public:
  /// Every id below `limit` may take memory, whether a token has it or not.
  TokenSlots(const TokenizerJson& file, size_t limit) {
    for (size_t row = 0; row < file.ids.size(); ++row) {
      const Token id = checked_token_id(file.ids[row], limit);
      if (!claim(id, file.spellings[row], TokenKind::normal)) refuse_twins(id);
    }
  }

  size_t size() const { return kinds_.size(); }

  /// False if the id belongs to another token.
  bool add(Token id, const Tree& entry) {
    const auto& content = entry.at("content").get_ref<const std::string&>();
    if (added_contents_.contains(content)) return true;
    const bool special = entry.value("special", false);
    const auto kept = added_contents_.insert(content).first;
    if (!claim(id, *kept, special ? TokenKind::special : TokenKind::added)) {
      added_contents_.erase(kept);
      return false;
    }
    added_.push_back({id, entry.value("lstrip", false), entry.value("rstrip", false), entry.value("single_word", false),
                      entry.value("normalized", !special)});
    return true;
  }

  void move_into(TokenizerDescription& description) {
    StringList spellings;
    for (const std::string_view spelling : spellings_) spellings.push_back(spelling);
    description.vocabulary = Vocabulary(std::move(spellings), std::move(kinds_));
    description.added_tokens = std::move(added_);
    // `tokenizers` ignores the id of an added token that the model has under another.
    for (const AddedToken& token : description.added_tokens) {
      const Token first = *description.vocabulary.find(description.vocabulary.spelling(token.id));
      if (first != token.id)
        fail("the tokenizer has one token as {} and as {}; download the model again", first, token.id);
    }
  }

  [[noreturn]] static void refuse_twins(Token id) {
    fail("tokenizer.json gives the id {} to two tokens; download the model again", id);
  }

 private:
  bool claim(Token id, std::string_view spelling, TokenKind kind) {
    const auto slot = static_cast<size_t>(id);
    if (slot >= size()) {
      spellings_.resize(slot + 1);
      kinds_.resize(slot + 1, TokenKind::unused);
    }
    if (kinds_[slot] != TokenKind::unused && spellings_[slot] != spelling) return false;
    spellings_[slot] = spelling;
    kinds_[slot] = kind;
    return true;
  }

  std::vector<std::string_view> spellings_;
  std::vector<TokenKind> kinds_;
  std::vector<AddedToken> added_;
  std::unordered_set<std::string> added_contents_;
};

/// Returns the end of the ids that the model itself has.
Token read_tokens(const TokenizerJson& file, const TokenizerJson& config, TokenizerDescription& description) {
  const size_t listed = file.ids.size() + file.added_tokens.size() + config.added_tokens.size();
  const size_t limit = std::min(listed + kMaxUnusedIds, kMaxTokens);
  TokenSlots slots(file, limit);
  const auto end = static_cast<Token>(slots.size());
  for (size_t row = 0; row < file.added_tokens.size(); ++row) {
    const Tree entry = Tree::parse(file.added_tokens[row]);
    allow(entry, {"id", "content", "special", "lstrip", "rstrip", "single_word", "normalized"});
    const Token id = read_id(entry.at("id"), limit);
    if (!slots.add(id, entry)) TokenSlots::refuse_twins(id);
  }
  // The config may list more. Where the two disagree, tokenizer.json defines the ids.
  for (size_t row = 0; row < config.added_tokens.size(); ++row) {
    slots.add(checked_token_id(config.added_id(row), limit), Tree::parse(config.added_tokens[row]));
  }
  slots.move_into(description);
  return end;
}

/// Old files do not name the type.
std::string model_type(const TokenizerJson& file) {
  const Tree& model = file.tree.at("model");
  if (model.contains("type")) return type_of(model);
  if (!file.scores.empty()) return "Unigram";
  return model.contains("max_input_chars_per_word") ? "WordPiece" : "BPE";
}

WordPieceModel read_word_piece(const Tree& options, const Vocabulary& vocabulary, Token end) {
  const auto spelling = options.at("unk_token").get<std::string>();
  const auto unknown = vocabulary.find(spelling);
  if (!unknown)
    fail("the tokenizer's vocabulary lacks its unk_token, {}; download the model again", printable(spelling));
  auto mark = options.at("continuing_subword_prefix").get<std::string>();
  if (mark.size() > kMaxTokenBytes) refuse("continuing_subword_prefix", mark);
  const uint64_t most = options.at("max_input_chars_per_word").get_ref<const Tree::number_unsigned_t&>();
  return {std::move(mark), static_cast<uint32_t>(std::min<uint64_t>(most, std::numeric_limits<int32_t>::max())),
          *unknown, end};
}

UnigramModel read_unigram(const TokenizerJson& file) {
  const Tree& options = file.tree.at("model");
  if (file.scores.size() != file.ids.size()) fail("tokenizer.json has no scores in model.vocab; download it again");
  return {file.scores, read_id(options.at("unk_id"), file.scores.size())};
}

void check_bpe_options(const Tree& model) {
  allow(model, {"dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "fuse_unk", "byte_fallback",
                "ignore_merges"});
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Tree& value = tree_member(model, option);
    if (!value.is_null() && value != 0 && value != Tree("")) refuse("option", option);
  }
}

void check_model(const std::string& type, const Tree& model) {
  if (type == "BPE") {
    check_bpe_options(model);
  } else if (type == "WordPiece") {
    allow(model, {"unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  } else if (type == "Unigram") {
    allow(model, {"unk_id", "byte_fallback"});
    if (tree_member(model, "byte_fallback") == true) refuse("Unigram option", "byte_fallback");
    if (tree_member(model, "unk_id").is_null()) refuse("Unigram option", "unk_id: null");
  } else {
    refuse("model", type);
  }
}

BpeModel read_bpe(const TokenizerJson& file, const Vocabulary& vocabulary, Token end) {
  const Tree& options = file.tree.at("model");
  BpeModel model;
  model.end = end;
  model.ignore_merges = tree_member(options, "ignore_merges") == true;
  model.byte_fallback = tree_member(options, "byte_fallback") == true;
  model.fuse_unknown = tree_member(options, "fuse_unk") == true;
  if (const Tree& unknown = tree_member(options, "unk_token"); !unknown.is_null()) {
    model.unknown = vocabulary.find(unknown.get<std::string>());
  }
  const StringList& merges = file.merges;
  const size_t stride = file.merges_are_pairs ? 2 : 1;
  model.merges.reserve(merges.size() / stride);
  for (size_t row = 0; row < merges.size(); row += stride) {
    if (file.merges_are_pairs) {
      vocabulary.append_merge(merges[row], merges[row + 1], model.merges);
    } else {
      vocabulary.append_merge(merges[row], model.merges);
    }
  }
  return model;
}

TokenizerDescription describe(const TokenizerJson& file, const TokenizerJson& config) {
  const Tree& root = file.tree;
  const std::string type = model_type(file);
  check_model(type, root.at("model"));
  TokenizerDescription description;
  for (const Tree* part : parts_of(tree_member(root, "normalizer"), "normalizers")) {
    read_normalizer(*part, description.normalizer);
  }
  for (const Tree* part : parts_of(tree_member(root, "pre_tokenizer"), "pretokenizers")) {
    read_pre_tokenizer(*part, description.pre_tokenizer);
  }
  const Token end = read_tokens(file, config, description);
  if (type == "BPE") {
    description.model = read_bpe(file, description.vocabulary, end);
  } else if (type == "WordPiece") {
    description.model = read_word_piece(root.at("model"), description.vocabulary, end);
  } else {
    description.model = read_unigram(file);
  }
  for (const Tree* part : parts_of(tree_member(root, "decoder"), "decoders")) read_decoder(*part, description);
  for (const Tree* part : parts_of(tree_member(root, "post_processor"), "processors")) {
    read_post_processor(*part, description);
  }
  return description;
}

/// The tokens of vocab.txt, one a line, and those of added_tokens.json. Of two equal lines, the last has the token.
TokenizerJson list_tokens(std::string_view text, const Json& added) {
  std::vector<std::string_view> lines;
  std::unordered_map<std::string_view, size_t> ids;
  while (!text.empty()) {
    if (lines.size() == kMaxTokens) fail("vocab.txt is too large: the limit is {} tokens", kMaxTokens);
    const size_t end = std::min(text.find('\n'), text.size());
    const std::string_view line = text.substr(0, skip_space_left(text, end, 0));
    ids[line] = lines.size();
    lines.push_back(line);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  TokenizerJson file("{}", "vocab.txt", "added_tokens");
  for (size_t id = 0; id < lines.size(); ++id) {
    if (ids[lines[id]] != id) continue;
    file.spellings.push_back(lines[id]);
    file.ids.push_back(id);
  }
  if (!added.is_object()) return file;
  for (const auto& [content, id] : added.get_ref<const Json::object_t&>()) {
    if (!ids.contains(content)) file.added_tokens.push_back(Json{{"id", id}, {"content", content}}.dump());
  }
  return file;
}

[[noreturn]] void refuse_malformed(std::string_view files, const Tree::exception& error) {
  // The message starts with a tag such as "[json.exception.type_error.302] ".
  const std::string_view message = error.what();
  fail("{} or tokenizer_config.json is malformed ({}); download the model again", files,
       printable(message.substr(message.find(' ') + 1)));
}

/// transformers makes special what the settings name, even if tokenizer.json has it as a plain token.
void promote_named_markers(const NamedTokens& named, TokenizerDescription& description) {
  const auto promote = [&](const NamedToken& token) {
    const auto id = description.vocabulary.find(token.content);
    if (!id || description.vocabulary.kind(*id) != TokenKind::normal || !looks_like_marker(token.content)) return;
    description.vocabulary.make_special(*id);
    description.added_tokens.push_back({*id, token.lstrip, token.rstrip, token.single_word});
  };
  for (const auto& [role, token] : named.by_role) promote(token);
  for (const NamedToken& token : named.others) promote(token);
}

}  // namespace
}  // namespace json_component

TokenizerDescription read_json_tokenizer(std::string text, const Checkpoint& folder) {
  // The text is freed as soon as it is parsed.
  const TokenizerJson file(std::string(std::move(text)), "tokenizer.json", "added_tokens");
  try {
    TokenizerDescription description = json_component::describe(file, read_tokenizer_config(folder));
    const Json config = folder.read_json("tokenizer_config.json");
    const NamedTokens named = read_named_tokens(folder, config);
    json_component::promote_named_markers(named, description);
    apply_tokenizer_class(folder, config, named, description);
    return description;
  } catch (const nlohmann::json::exception& error) {
    json_component::refuse_malformed("tokenizer.json", error);
  }
}

TokenizerDescription read_vocab_txt_tokenizer(std::string_view text, const Checkpoint& folder) {
  if (find_invalid_utf8(text) != std::string_view::npos) fail("vocab.txt is not UTF-8; download the model again");
  try {
    const Json config = folder.read_json("tokenizer_config.json");
    const Json added = config.contains("added_tokens_decoder") ? Json() : folder.read_json("added_tokens.json");
    TokenizerDescription description;
    const TokenizerJson file = json_component::list_tokens(text, added);
    const Token end = json_component::read_tokens(file, read_tokenizer_config(folder), description);
    description.model = WordPieceModel{.end = end};
    const NamedTokens named = read_named_tokens(folder, config);
    json_component::promote_named_markers(named, description);
    rebuild_as_bert(config, named, description);
    return description;
  } catch (const nlohmann::json::exception& error) {
    json_component::refuse_malformed("added_tokens.json", error);
  }
}

}  // namespace lowbit
