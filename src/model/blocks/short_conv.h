#pragma once

#include "model/binder.h"

namespace lowbit {

/// LFM's gated short convolution: out(C * conv(B * x)), where one matrix projects the input to B, C and x.
void add_short_conv(Binder& binder, const TensorName& norm, const TensorName& post_norm = {});

}  // namespace lowbit
