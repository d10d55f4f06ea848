#include <algorithm>
#include <initializer_list>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "io/checkpoint.h"
#include "io/printable.h"
#include "text/markers.h"
#include "text/named_tokens.h"
#include "text/tokenizer/description.h"
#include "text/tokenizer/json_file.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

using Tree = nlohmann::json;
using step::Prepend;
using step::Split;

[[noreturn]] void refuse(std::string_view what, std::string_view name) {
  fail("tokenizer.json uses the {} \"{}\", which lowbit does not support; use another model", what, printable(name));
}

/// A member, or null if it is absent.
const Tree& tree_member(const Tree& object, const char* key) {
  static const Tree absent;
  return object.contains(key) ? object.at(key) : absent;
}

std::string type_of(const Tree& component) {
  return component.at("type").get<std::string>();
}

/// Refuses a component with any key other than "type" and `options`.
void allow(const Tree& component, std::initializer_list<std::string_view> options) {
  for (const auto& [name, value] : component.get_ref<const Tree::object_t&>()) {
    if (name != "type" && std::ranges::find(options, name) == options.end()) refuse("option", name);
  }
}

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

NormalizerStep read_normalizer(const Tree& part) {
  const std::string type = type_of(part);
  if (type == "NFC") {
    allow(part, {});
    return step::Nfc{};
  }
  if (type == "Prepend") {
    allow(part, {"prepend"});
    return Prepend{read_character(part.at("prepend"), "prefix")};
  }
  if (type != "Replace") refuse("normalizer", type);
  allow(part, {"pattern", "content"});
  return step::Replace{read_string_pattern(part), read_character(part.at("content"), "replacement")};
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
void check_decoder(const Tree& part) {
  const std::string type = type_of(part);
  const bool restores_spaces = type == "Replace" && part.at("content") == " ";
  const bool strips_prefix =
      type == "Strip" && part.at("content") == " " && part.at("start") <= 1 && part.at("stop") == 0;
  const bool plain = type == "ByteLevel" || type == "Metaspace" || type == "ByteFallback" || type == "Fuse";
  if (!restores_spaces && !strips_prefix && !plain) refuse("decoder", type);
}

Token read_id(const Tree& id, size_t limit) {
  return checked_token_id(id.get_ref<const Tree::number_unsigned_t&>(), limit);
}

/// Wraps the prefix and suffix so far in those of one more post-processor.
void read_post_processor(const Tree& part, TokenizerDescription& description) {
  const std::string type = type_of(part);
  if (type == "ByteLevel") return;  // It changes offsets only.
  if (type != "TemplateProcessing") refuse("post-processor", type);
  allow(part, {"single", "pair", "special_tokens"});
  std::vector<Token> before;
  int sequences = 0;
  for (const Tree& item : part.at("single")) {
    if (item.contains("Sequence")) {
      ++sequences;
      continue;
    }
    const Tree& ids = part.at("special_tokens").at(item.at("SpecialToken").at("id").get<std::string>()).at("ids");
    std::vector<Token>& side = sequences == 0 ? before : description.suffix;
    for (const Tree& id : ids) side.push_back(read_id(id, description.vocabulary.size()));
    if (side.size() > kMaxTokenizerSteps) refuse("template", part.at("single").dump());
  }
  if (sequences != 1) refuse("template", part.at("single").dump());
  description.prefix.insert(description.prefix.begin(), before.begin(), before.end());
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

void read_tokens(const TokenizerJson& file, const TokenizerJson& config, TokenizerDescription& description) {
  const size_t listed = file.ids.size() + file.added_tokens.size() + config.added_tokens.size();
  const size_t limit = std::min(listed + kMaxUnusedIds, kMaxTokens);
  TokenSlots slots(file, limit);
  description.model.end = static_cast<Token>(slots.size());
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
}

void check_model(const Tree& model) {
  const std::string type = model.value("type", "BPE");
  if (type != "BPE") refuse("model", type);
  allow(model, {"dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "fuse_unk", "byte_fallback",
                "ignore_merges"});
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    const Tree& value = tree_member(model, option);
    if (!value.is_null() && value != 0 && value != Tree("")) refuse("option", option);
  }
}

void read_model(const TokenizerJson& file, const Vocabulary& vocabulary, BpeModel& model) {
  const Tree& options = file.tree.at("model");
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
}

TokenizerDescription describe(const TokenizerJson& file, const TokenizerJson& config) {
  const Tree& root = file.tree;
  check_model(root.at("model"));
  TokenizerDescription description;
  for (const Tree* part : parts_of(tree_member(root, "normalizer"), "normalizers")) {
    description.normalizer.push_back(read_normalizer(*part));
  }
  for (const Tree* part : parts_of(tree_member(root, "pre_tokenizer"), "pretokenizers")) {
    read_pre_tokenizer(*part, description.pre_tokenizer);
  }
  for (const Tree* part : parts_of(tree_member(root, "decoder"), "decoders")) check_decoder(*part);
  read_tokens(file, config, description);
  read_model(file, description.vocabulary, description.model);
  for (const Tree* part : parts_of(tree_member(root, "post_processor"), "processors")) {
    read_post_processor(*part, description);
  }
  return description;
}

/// Without the "[json.exception.type_error.302] " that it starts with.
std::string_view reason_of(const Tree::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1);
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

TokenizerDescription read_json_tokenizer(std::string text, const Checkpoint& folder) {
  // The text is freed as soon as it is parsed.
  const TokenizerJson file(std::string(std::move(text)), "tokenizer.json", "added_tokens");
  try {
    TokenizerDescription description = describe(file, read_tokenizer_config(folder));
    promote_named_markers(read_named_tokens(folder, folder.read_json("tokenizer_config.json")), description);
    return description;
  } catch (const Tree::exception& error) {
    fail("tokenizer.json or tokenizer_config.json is malformed ({}); download the model again",
         printable(reason_of(error)));
  }
}

}  // namespace lowbit
