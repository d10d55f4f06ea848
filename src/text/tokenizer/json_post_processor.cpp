#include "text/tokenizer/json_post_processor.h"

#include <utility>

#include "text/tokenizer/json_component.h"

namespace lowbit::json_component {
namespace {

void append_special_token(const Tree& part, const Tree& item, size_t tokens, std::vector<Token>& list) {
  const Tree& ids = part.at("special_tokens").at(item.at("SpecialToken").at("id").get<std::string>()).at("ids");
  for (const Tree& id : ids) list.push_back(read_id(id, tokens));
  if (list.size() > kMaxTokenizerSteps) refuse("template", item.dump());
}

void read_single_template(const Tree& part, TokenizerDescription& description) {
  std::vector<Token> before;
  int sequences = 0;
  for (const Tree& item : part.at("single")) {
    if (item.contains("Sequence")) {
      ++sequences;
    } else {
      append_special_token(part, item, description.vocabulary.size(), sequences == 0 ? before : description.suffix);
    }
  }
  if (sequences != 1) refuse("template", part.at("single").dump());
  description.prefix.insert(description.prefix.begin(), before.begin(), before.end());
}

/// Reads what follows the first text, up to the second.
PairFraming read_pair_template(const Tree& part, size_t tokens) {
  PairFraming framing;
  int sequences = 0;
  for (const Tree& item : part.at("pair")) {
    const bool is_sequence = item.contains("Sequence");
    if (sequences == 1) {
      const bool is_second_type = item.at(is_sequence ? "Sequence" : "SpecialToken").value("type_id", Tree(0)) != 0;
      if (is_second_type && !framing.second_type_from) framing.second_type_from = framing.separator.size();
      if (!is_sequence) append_special_token(part, item, tokens, framing.separator);
    }
    if (is_sequence) ++sequences;
  }
  return framing;
}

}  // namespace

void read_post_processor(const Tree& part, TokenizerDescription& description) {
  const std::string type = type_of(part);
  const size_t tokens = description.vocabulary.size();
  if (type == "TemplateProcessing") {
    allow(part, {"single", "pair", "special_tokens"});
    read_single_template(part, description);
    if (part.contains("pair")) description.pair_framing = read_pair_template(part, tokens);
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    allow(part, {"cls", "sep", "trim_offsets", "add_prefix_space"});  // The last two change offsets only.
    const Token separator = read_id(part.at("sep").at(1), tokens);
    description.prefix.insert(description.prefix.begin(), read_id(part.at("cls").at(1), tokens));
    description.suffix.push_back(separator);
    description.pair_framing = type == "BertProcessing" ? bert_framing(separator) : roberta_framing(separator);
  } else if (type != "ByteLevel") {  // It changes offsets only.
    refuse("post-processor", type);
  }
}

}  // namespace lowbit::json_component
