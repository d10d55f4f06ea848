#pragma once

#include "model/binder.h"

namespace lowbit {

/// Mamba-2, with one group. x, B and C pass a convolution and SiLU. Each head of x then follows S = decay S + Δ B xᵀ,
/// and gives SᵀC + D x. That is multiplied by SiLU(z), and all the heads are normalized together.
void add_mamba(Binder& binder);

}  // namespace lowbit
