#pragma once

#include "model/blocks/ffn.h"

namespace lowbit {

/// Gemma 4's FFN with experts beside it: norm(FFN(x)) + norm(experts(norm(residual))). The router reads the residual
/// through a norm of its own.
void add_ffn_and_experts(Binder& binder, const FfnTensors& ffn);

}  // namespace lowbit
