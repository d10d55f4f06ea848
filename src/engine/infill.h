#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace lowbit {

class Tokenizer;

/// A fill-in-the-middle (FIM) prompt.
struct InfillPrompt {
  std::vector<Token> ids;
  std::vector<Token> stop_tokens;  ///< In addition to the model's usual stop tokens.
};

/// Returns nothing if the vocabulary has no FIM tokens. Special tokens in `before` and `after` are not parsed.
std::optional<InfillPrompt> infill_prompt(const Tokenizer& tokenizer, std::string_view before, std::string_view after);

}  // namespace lowbit
