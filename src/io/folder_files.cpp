#include "io/folder_files.h"

#include "io/rotation_list.h"

namespace lowbit {

std::vector<std::string> folder_files(const std::function<bool(const std::string& name)>& exists) {
  std::vector<std::string> names = {
      "config.json",           "generation_config.json",
      kRotationFile,           exists("tokenizer.json") ? "tokenizer.json" : "tokenizer.model",
      "tokenizer_config.json", "special_tokens_map.json",
      "added_tokens.json",     "chat_template.jinja",
      "chat_template.json",    "additional_chat_templates/tool_use.jinja"};
  std::erase_if(names, std::not_fn(exists));
  return names;
}

}  // namespace lowbit
