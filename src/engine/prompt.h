#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/chat_template.h"

namespace lowbit {

/// A text with its special tokens parsed, between the tokens that the model expects around one.
Prompt raw_prompt(const Tokenizer& tokenizer, std::string_view text);

struct Turn {
  std::string user;
  std::string assistant;
};

/// The prompt that asks for a reply to `message`, after some earlier turns.
Prompt chat_prompt(const ChatTemplate& chat_template, const ChatOptions& options,
                   const std::optional<std::string>& system, std::span<const Turn> turns, std::string_view message);

}  // namespace lowbit
