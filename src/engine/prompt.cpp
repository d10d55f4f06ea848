#include "engine/prompt.h"

#include <nlohmann/json.hpp>

namespace lowbit {

Prompt raw_prompt(const Tokenizer& tokenizer, std::string_view text) {
  Prompt prompt;
  const auto add = [&](std::span<const Token> tokens) {
    for (const Token token : tokens) prompt.text += tokenizer.piece(token);
    prompt.ids.insert(prompt.ids.end(), tokens.begin(), tokens.end());
  };
  add(tokenizer.prefix());
  const std::vector<Token> ids = tokenizer.encode(text);
  prompt.ids.insert(prompt.ids.end(), ids.begin(), ids.end());
  prompt.text += text;
  add(tokenizer.suffix());
  return prompt;
}

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, SpecialTokens special) {
  const TextRange whole{0, text.size()};
  std::vector<Token> ids = tokenizer.encode(text, std::span(&whole, special.are_parsed ? 0 : 1));
  if (special.are_added) {
    ids.insert(ids.begin(), tokenizer.prefix().begin(), tokenizer.prefix().end());
    ids.insert(ids.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
  }
  return ids;
}

Prompt chat_prompt(const ChatTemplate& chat_template, const ChatOptions& options,
                   const std::optional<std::string>& system, std::span<const Turn> turns, std::string_view message) {
  Json messages = Json::array();
  const auto add = [&](const char* role, std::string_view content) {
    messages.push_back({{"role", role}, {"content", content}});
  };
  if (system) add("system", *system);
  for (const Turn& turn : turns) {
    add("user", turn.user);
    add("assistant", turn.assistant);
  }
  add("user", message);
  return chat_template.apply(messages, options);
}

}  // namespace lowbit
