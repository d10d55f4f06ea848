#pragma once

#include "model/binder.h"

namespace lowbit {

/// Qwen3.5's gated DeltaNet. Queries, keys and values pass a convolution and SiLU, and queries and keys are scaled to
/// unit length. Each value head then follows the delta rule, and its output is normalized and multiplied by SiLU(z).
void add_delta_net(Binder& binder);

}  // namespace lowbit
