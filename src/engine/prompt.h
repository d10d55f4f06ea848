#pragma once

#include <string_view>

#include "text/chat_template.h"

namespace lowbit {

/// Tokenizes a text without a chat template. Special tokens are parsed, and BOS and EOS added if the model wants them.
Prompt raw_prompt(const Tokenizer& tokenizer, std::string_view text);

/// How the library's and the server's tokenize calls treat special tokens.
struct SpecialTokens {
  bool are_parsed;  ///< Whether special tokens in the text are parsed, or treated as plain text.
  bool are_added;   ///< Whether the model's BOS and EOS tokens are added.
};

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, SpecialTokens special);

}  // namespace lowbit
