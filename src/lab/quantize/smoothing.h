#pragma once

#include "lab/quantize/calibration.h"
#include "lab/quantize/dense_layer.h"

namespace lowbit {

/// Multiplies each column of weights by a factor, and divides whatever makes that input by the same, so that the layer
/// computes what it did. The largest magnitudes in `ranges` follow.
///
/// SmoothQuant's factor is largest(input)^alpha / largest(column)^(1 - alpha), and AWQ's is norm(input)^alpha.
void smooth_layer(DenseLayer& layer, LayerRanges& ranges, const Recipe& recipe, const ModelSpec& spec);

}  // namespace lowbit
