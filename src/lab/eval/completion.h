#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "lab/eval/lanes.h"

namespace lowbit {

class Tokenizer;

struct CompletionLimits {
  size_t max_tokens = 0;
  std::vector<Token> stop_tokens{};
  std::vector<std::string> stop_strings{};
};

/// The greedy completion of each prompt, as valid UTF-8 without special tokens, decoded side by side. A prompt must
/// have a token, and leave room in the context for `max_tokens` more.
std::vector<std::string> complete_greedily(std::span<const std::vector<Token>> prompts, const CompletionLimits& limits,
                                           Context& context, const Tokenizer& tokenizer, ThreadPool& pool,
                                           const ItemProgress& progress = {});

}  // namespace lowbit
