#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/chat_template.h"

namespace lowbit {

/// A text with its special tokens parsed, between the tokens that the model expects around one.
Prompt raw_prompt(const Tokenizer& tokenizer, std::string_view text);

/// What becomes of special tokens when a caller of the library or the server asks for a text's ids.
struct SpecialTokens {
  bool are_parsed;  ///< Those in the text. Otherwise they stay text.
  bool are_added;   ///< Those that the model expects around a text.
};

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, SpecialTokens special);

struct Turn {
  std::string user;
  std::string assistant;
};

/// The prompt that asks for a reply to `message`, after some earlier turns.
Prompt chat_prompt(const ChatTemplate& chat_template, const ChatOptions& options,
                   const std::optional<std::string>& system, std::span<const Turn> turns, std::string_view message);

}  // namespace lowbit
