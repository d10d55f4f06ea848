#include "text/tokenizer/tokenizer_classes.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/checkpoint.h"

namespace lowbit {
namespace {

/// The class without its "Fast", or "" if it is not known.
std::string tokenizer_class(const Checkpoint& folder, const Json& config) {
  Json name = member(config, "tokenizer_class");
  if (!name.is_string()) {
    const Json model = folder.read_json("config.json");
    name = member(model, "tokenizer_class");
    if (!name.is_string()) {
      const Json& type = member(model, "model_type");
      if (type == "bert" || type == "nomic_bert" || type == "distilbert") return "BertTokenizer";
      return type == "xlm-roberta" ? "XLMRobertaTokenizer" : "";
    }
  }
  const auto& text = name.get_ref<const std::string&>();
  return text.ends_with("Fast") ? text.substr(0, text.size() - 4) : text;
}

/// Makes special the token that has a role such as "cls_token", if the vocabulary has it.
std::optional<Token> claim_role(const NamedTokens& named, const std::string& role, std::string_view usual,
                                TokenizerDescription& description) {
  const auto token = named.by_role.find(role);
  const auto id = description.vocabulary.find(token == named.by_role.end() ? usual : token->second.content);
  if (id && description.vocabulary.kind(*id) == TokenKind::normal) {
    description.vocabulary.make_special(*id);
    description.added_tokens.push_back({*id});
  }
  return id;
}

Token claim_needed_role(const NamedTokens& named, const std::string& role, std::string_view usual,
                        TokenizerDescription& description) {
  const auto id = claim_role(named, role, usual, description);
  if (!id) fail("the tokenizer's vocabulary lacks its {}, usually {}; download the model again", role, usual);
  return *id;
}

void rebuild_as_xlm_roberta(const Json& config, const NamedTokens& named, TokenizerDescription& description) {
  std::erase_if(description.normalizer,
                [](const NormalizerStep& each) { return !std::holds_alternative<step::MapCharacters>(each); });
  description.pre_tokenizer = unigram_steps(true, member(config, "add_prefix_space") != false);
  const Token last = claim_needed_role(named, "eos_token", "</s>", description);
  description.prefix = {claim_needed_role(named, "bos_token", "<s>", description)};
  description.suffix = {last};
  description.pair_framing = roberta_framing(last);
}

}  // namespace

void rebuild_as_bert(const Json& config, const NamedTokens& named, TokenizerDescription& description) {
  const bool lowercase = member(config, "do_lower_case") != false;
  const Json& strips = member(config, "strip_accents");
  description.normalizer = {step::BertNormalize{.space_ideographs = member(config, "tokenize_chinese_chars") != false,
                                                .strip_accents = strips.is_null() ? lowercase : strips == true,
                                                .lowercase = lowercase}};
  description.pre_tokenizer = {step::SplitWords{.at_punctuation = true}};
  description.model = WordPieceModel{.unknown = claim_needed_role(named, "unk_token", "[UNK]", description),
                                     .end = std::get<WordPieceModel>(description.model).end};
  claim_role(named, "pad_token", "[PAD]", description);
  claim_role(named, "mask_token", "[MASK]", description);
  const Token last = claim_needed_role(named, "sep_token", "[SEP]", description);
  description.prefix = {claim_needed_role(named, "cls_token", "[CLS]", description)};
  description.suffix = {last};
  description.pair_framing = bert_framing(last);
}

void apply_tokenizer_class(const Checkpoint& folder, const Json& config, const NamedTokens& named,
                           TokenizerDescription& description) {
  if (std::holds_alternative<BpeModel>(description.model)) return;
  const std::string name = tokenizer_class(folder, config);
  if (std::holds_alternative<UnigramModel>(description.model)) {
    if (name == "XLMRobertaTokenizer") rebuild_as_xlm_roberta(config, named, description);
  } else if (name == "BertTokenizer" || name == "DistilBertTokenizer") {
    rebuild_as_bert(config, named, description);
  }
}

}  // namespace lowbit
