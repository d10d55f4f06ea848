#include "text/chat_template_source.h"

#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/checkpoint.h"
#include "text/known_faults.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

constexpr std::pair<const char*, std::string_view> kGgufTokens[] = {
    {"bos_token", "tokenizer.ggml.bos_token_id"},     {"eos_token", "tokenizer.ggml.eos_token_id"},
    {"unk_token", "tokenizer.ggml.unknown_token_id"}, {"sep_token", "tokenizer.ggml.seperator_token_id"},
    {"pad_token", "tokenizer.ggml.padding_token_id"}, {"mask_token", "tokenizer.ggml.mask_token_id"},
};

ChatTemplateSource read_gguf(const Metadata& metadata, const Tokenizer& tokenizer) {
  ChatTemplateSource source;
  source.standard = metadata.string("tokenizer.chat_template");
  if (const auto repaired = repaired_chat_template(metadata)) source.standard = repaired;
  source.tool_use = metadata.string("tokenizer.chat_template.tool_use");
  for (const auto& [variable, key] : kGgufTokens) {
    const std::optional<int64_t> id = metadata.integer(key);
    // Converters write -1, signed or not, for a token that the model lacks.
    if (!id || *id < 0 || static_cast<size_t>(*id) >= tokenizer.size()) continue;
    source.special_tokens[variable] = tokenizer.piece(static_cast<Token>(*id));
  }
  return source;
}

void add_templates(ChatTemplateSource& source, const Json& file, std::string_view file_name) {
  const Json& templates = member(file, "chat_template");
  if (templates.is_string()) source.standard = templates.get<std::string>();
  if (templates.is_string() || templates.is_null()) return;
  // A list holds {"name", "template"} objects, and an object holds templates by their names.
  for (const auto& entry : templates.items()) {
    const Json name = templates.is_object() ? Json(entry.key()) : member(entry.value(), "name");
    const Json& text = templates.is_object() ? entry.value() : member(entry.value(), "template");
    if (!text.is_string()) fail("chat_template in {} must be a string or a list of named templates", file_name);
    if (name == "default") source.standard = text.get<std::string>();
    if (name == "tool_use") source.tool_use = text.get<std::string>();
  }
}

/// A token is a string, or an object with a "content".
void add_tokens(ChatTemplateSource& source, const Json& settings) {
  if (!settings.is_object()) return;
  for (const auto& [name, token] : settings.get_ref<const Json::object_t&>()) {
    const Json& content = token.is_object() ? member(token, "content") : token;
    if (name.ends_with("_token") && content.is_string()) source.special_tokens[name] = content.get<std::string>();
  }
}

ChatTemplateSource read_folder(const Checkpoint& checkpoint) {
  const Json config = checkpoint.read_json("tokenizer_config.json");
  ChatTemplateSource source;
  source.standard = checkpoint.read_text("chat_template.jinja");
  source.tool_use = checkpoint.read_text("additional_chat_templates/tool_use.jinja");
  if (!source.standard) add_templates(source, config, "tokenizer_config.json");
  if (!source.standard) add_templates(source, checkpoint.read_json("chat_template.json"), "chat_template.json");

  // As in transformers, the map overrides only a config from before "added_tokens_decoder".
  const Json map = checkpoint.read_json("special_tokens_map.json");
  const bool config_wins = config.contains("added_tokens_decoder");
  add_tokens(source, member(config, "extra_special_tokens"));
  add_tokens(source, config_wins ? map : config);
  add_tokens(source, config_wins ? config : map);
  return source;
}

}  // namespace

ChatTemplateSource read_chat_template_source(const Checkpoint& checkpoint, const Tokenizer& tokenizer) {
  if (checkpoint.container() == Container::gguf) return read_gguf(checkpoint.metadata(), tokenizer);
  return read_folder(checkpoint);
}

}  // namespace lowbit
