#pragma once

#include <cstdint>

#include "io/checkpoint.h"

namespace lowbit {

/// A hash of a model's weights, settings and tokenizer, which does not depend on its path.
uint64_t checkpoint_fingerprint(const Checkpoint& checkpoint);

}  // namespace lowbit
