#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace lowbit {

class Tokenizer;

/// Asks a code model for the text between two others.
struct InfillPrompt {
  std::vector<Token> ids;
  std::vector<Token> stop_tokens;  ///< Beside the model's usual ones.
};

/// Nothing if the vocabulary has no tokens for this. Special tokens typed in either text stay text.
std::optional<InfillPrompt> infill_prompt(const Tokenizer& tokenizer, std::string_view before, std::string_view after);

}  // namespace lowbit
