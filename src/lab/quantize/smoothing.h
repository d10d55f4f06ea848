#pragma once

#include "lab/quantize/calibration.h"

namespace lowbit {

/// Multiplies each column of weights by a factor, and divides whatever makes that input by the same, so that the block
/// computes what it did. The largest magnitudes in `ranges` follow.
///
/// SmoothQuant's factor is largest(input)^alpha / largest(column)^(1 - alpha), and AWQ's is norm(input)^alpha.
/// Norms are changed in the table itself.
void smooth_block(FloatBlock& block, const TensorTable& table, ActivationRanges& ranges, const Recipe& recipe);

}  // namespace lowbit
