#pragma once

#include <map>
#include <optional>
#include <string>

namespace lowbit {

class Checkpoint;
class Tokenizer;

/// The chat templates and special tokens that a model's files give.
struct ChatTemplateSource {
  std::optional<std::string> standard;
  std::optional<std::string> tool_use;
  std::map<std::string, std::string> special_tokens;  ///< By variable, such as "bos_token".
  /// Whether a prompt starts with the tokenizer's prefix even if the template does not write it.
  bool needs_prefix = false;
};

ChatTemplateSource read_chat_template_source(const Checkpoint& checkpoint, const Tokenizer& tokenizer);

}  // namespace lowbit
