#pragma once

#include "engine/generate.h"

namespace lowbit {

class Checkpoint;

/// The stop tokens and sampling that a model's own files ask for. What they leave unsaid keeps our default.
GenerationOptions model_defaults(const Checkpoint& checkpoint, const Tokenizer& tokenizer);

}  // namespace lowbit
