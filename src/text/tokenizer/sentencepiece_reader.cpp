// A folder's tokenizer.model, with the settings that transformers lays over it.

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "io/checkpoint.h"
#include "io/printable.h"
#include "text/named_tokens.h"
#include "text/tokenizer/description.h"
#include "text/tokenizer/gguf_vocabulary.h"
#include "text/tokenizer/json_file.h"
#include "text/tokenizer/sentencepiece_file.h"

namespace lowbit {
namespace {

[[noreturn]] void refuse_sentencepiece(std::string_view what) {
  fail("tokenizer.model uses {}, which lowbit does not support; use another model", what);
}

/// A switch of tokenizer_config.json. openPangu's tokenizer takes strings too.
bool config_switch(const Json& config, const char* key, bool by_default) {
  const Json& value = member(config, key);
  if (value.is_null()) return by_default;
  if (value == true || value == "true" || value == "True") return true;
  if (value == false || value == "false" || value == "False") return false;
  fail("tokenizer_config.json: {} must be true or false", key);
}

/// transformers rebuilds Llama's tokenizer on `tokenizers`, with a Metaspace step. Classes that come with a model, such
/// as openPangu's, split a text at its added tokens and pass each segment to SentencePiece.
bool is_rebuilt_with_metaspace(const Json& config) {
  const Json& name = member(config, "tokenizer_class");
  return name == "LlamaTokenizer" || name == "LlamaTokenizerFast" || !config_switch(config, "legacy", true);
}

void add_metaspace_steps(const SentencePieceFile& file, const Json& config, TokenizerDescription& description) {
  using When = step::Prepend::When;
  description.pre_tokenizer.emplace_back(step::Replace{" ", std::string(kSpaceMark)});
  if (!config_switch(config, "add_prefix_space", file.add_dummy_prefix)) return;
  const When when = config_switch(config, "legacy", false) ? When::if_absent : When::if_absent_at_text_start;
  description.pre_tokenizer.emplace_back(step::Prepend{std::string(kSpaceMark), when});
}

void add_sentencepiece_steps(const SentencePieceFile& file, TokenizerDescription& description) {
  if (!file.precompiled_charsmap.empty()) {
    refuse_sentencepiece(fmt::format("the normalization rule \"{}\"", printable(file.normalizer_name)));
  }
  if (file.remove_extra_whitespaces) refuse_sentencepiece("remove_extra_whitespaces");
  if (file.add_dummy_prefix) description.normalizer.emplace_back(step::Prepend{std::string(kSpaceMark)});
  description.normalizer.emplace_back(step::Replace{" ", std::string(kSpaceMark)});
}

/// A token that the folder's settings give an id. It takes the place of any piece with that id.
struct ListedToken {
  std::string content;
  bool special;
  AddedToken matching;
};
using ListedTokens = std::map<Token, ListedToken>;

/// From `added_tokens_decoder`, or else from the older added_tokens.json. Every id is below `limit`.
ListedTokens read_listed_tokens(const Checkpoint& folder, const Json& config, size_t limit) {
  ListedTokens tokens;
  const auto add = [&](uint64_t number, const Json& content, const Json& flags) {
    if (!content.is_string()) fail("the added token {} has no content; download the model again", number);
    const Token id = checked_token_id(number, limit);
    const auto has = [&](const char* flag) { return member(flags, flag) == true; };
    tokens[id] = {content.get<std::string>(), has("special"), {id, has("lstrip"), has("rstrip"), has("single_word")}};
  };
  if (config.contains("added_tokens_decoder")) {
    const TokenizerJson list = read_tokenizer_config(folder);
    for (size_t row = 0; row < list.added_tokens.size(); ++row) {
      const Json entry = parse_json(list.added_tokens[row], "tokenizer_config.json");
      add(list.added_id(row), member(entry, "content"), entry);
    }
    return tokens;
  }
  const Json ids = folder.read_json("added_tokens.json");
  for (const auto& entry : ids.items()) {
    if (!ids.is_object() || !entry.value().is_number_unsigned()) {
      fail("added_tokens.json must give each token an id; download it again");
    }
    add(entry.value().get<uint64_t>(), entry.key(), Json());
  }
  return tokens;
}

TokenKind kind_of_piece(uint64_t type) {
  if (type < kNormal || type > kByte)
    fail("tokenizer.model has a piece of the unknown type {}; download it again", type);
  if (type == kUnknown || type == kControl) return TokenKind::special;
  if (type == kUserDefined) return TokenKind::added;
  return type == kUnused ? TokenKind::unused : TokenKind::normal;
}

Vocabulary vocabulary_of(const SentencePieceFile& file, const ListedTokens& listed) {
  const size_t size =
      std::max(file.pieces.size(), listed.empty() ? 0 : static_cast<size_t>(listed.rbegin()->first) + 1);
  StringList spellings;
  std::vector<TokenKind> kinds(size, TokenKind::unused);
  for (size_t id = 0; id < size; ++id) {
    if (const auto found = listed.find(static_cast<Token>(id)); found != listed.end()) {
      spellings.push_back(found->second.content);
      kinds[id] = found->second.special ? TokenKind::special : TokenKind::added;
    } else if (id < file.pieces.size()) {
      spellings.push_back(file.pieces[id].spelling);
      kinds[id] = kind_of_piece(file.pieces[id].type);
    } else {
      spellings.push_back({});
    }
  }
  return {std::move(spellings), std::move(kinds)};
}

BpeModel bpe_model_of(const SentencePieceFile& file, size_t tokens) {
  if (file.algorithm == SentencePieceFile::Algorithm::unigram) refuse_sentencepiece("the Unigram model");
  if (file.algorithm != SentencePieceFile::Algorithm::bpe) refuse_sentencepiece("a model other than BPE");
  if (file.treat_whitespace_as_suffix) refuse_sentencepiece("treat_whitespace_as_suffix");
  if (!file.escape_whitespaces) refuse_sentencepiece("unescaped spaces");
  BpeModel model;
  model.byte_fallback = file.byte_fallback;
  model.fuse_unknown = true;
  model.end = static_cast<Token>(file.pieces.size());
  model.scores.resize(tokens);
  for (size_t id = 0; id < file.pieces.size(); ++id) {
    model.scores[id] = file.pieces[id].score;
    if (file.pieces[id].type == kUnknown) model.unknown = static_cast<Token>(id);
  }
  return model;
}

/// Makes special the tokens that the settings name, and has them matched whole.
void match_named_tokens(const NamedTokens& named, Vocabulary& vocabulary, std::map<Token, AddedToken>& matched) {
  const auto match = [&](const NamedToken& token) {
    const auto id = vocabulary.find(token.content);
    if (!id) return;
    vocabulary.make_special(*id);
    matched.insert({*id, {*id, token.lstrip, token.rstrip, token.single_word}});
  };
  for (const auto& [role, token] : named.by_role) match(token);
  for (const NamedToken& token : named.others) match(token);
}

/// SentencePiece matches its user-defined pieces after it has marked spaces, and its control pieces never.
void match_pieces(const SentencePieceFile& file, bool metaspace, std::map<Token, AddedToken>& matched) {
  for (Token id = 0; static_cast<size_t>(id) < file.pieces.size(); ++id) {
    const uint64_t type = file.pieces[static_cast<size_t>(id)].type;
    if (metaspace && (type == kUserDefined || type == kControl)) {
      matched.insert({id, {id}});
    } else if (type == kUserDefined) {
      matched.insert({id, {.id = id, .normalized = true, .spelled_normalized = true}});
    }
  }
}

std::vector<Token> affix_of(bool is_added, const NamedToken& token, const Vocabulary& vocabulary) {
  const auto id = is_added ? vocabulary.find(token.content) : std::nullopt;
  return id ? std::vector{*id} : std::vector<Token>();
}

}  // namespace

TokenizerDescription read_sentencepiece_tokenizer(std::string_view bytes, const Checkpoint& folder) {
  const SentencePieceFile file(bytes);
  const Json config = folder.read_json("tokenizer_config.json");
  const ListedTokens listed =
      read_listed_tokens(folder, config, std::min(file.pieces.size() + kMaxUnusedIds, kMaxTokens));

  TokenizerDescription description;
  description.vocabulary = vocabulary_of(file, listed);
  description.model = bpe_model_of(file, description.vocabulary.size());
  const bool metaspace = is_rebuilt_with_metaspace(config);
  if (metaspace) {
    add_metaspace_steps(file, config, description);
  } else {
    add_sentencepiece_steps(file, description);
  }

  NamedTokens named = read_named_tokens(folder, config);
  named.by_role.insert({"bos_token", {std::string(file.bos_piece)}});
  named.by_role.insert({"eos_token", {std::string(file.eos_piece)}});
  named.by_role.insert({"unk_token", {"<unk>"}});
  std::map<Token, AddedToken> matched;
  for (const auto& [id, token] : listed) matched.insert({id, token.matching});
  match_named_tokens(named, description.vocabulary, matched);
  match_pieces(file, metaspace, matched);
  for (const auto& [id, token] : matched) description.added_tokens.push_back(token);

  const Vocabulary& vocabulary = description.vocabulary;
  description.prefix = affix_of(config_switch(config, "add_bos_token", true), named.by_role["bos_token"], vocabulary);
  description.suffix = affix_of(config_switch(config, "add_eos_token", false), named.by_role["eos_token"], vocabulary);
  description.pair_framing = repeated_framing(description);
  return description;
}

}  // namespace lowbit
