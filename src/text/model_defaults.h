#pragma once

#include <string>
#include <vector>

#include "base/token.h"
#include "text/sampling_options.h"

namespace lowbit {

class Checkpoint;
class Tokenizer;

/// The sampling and stop tokens that a model's own files ask for. What they leave unsaid keeps our default.
struct ModelDefaults {
  SamplingOptions sampling;
  std::vector<Token> stop_tokens;
  /// Tokens that the model must never write, such as the placeholder of a picture.
  std::vector<Token> suppressed_tokens;
  std::vector<std::string> stop_strings{};
};

ModelDefaults model_defaults(const Checkpoint& checkpoint, const Tokenizer& tokenizer);

}  // namespace lowbit
