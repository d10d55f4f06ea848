#include "engine/prompt.h"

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

}  // namespace lowbit
