#pragma once

#include "quantize/calibration.h"
#include "quantize/dense_layer.h"

namespace lowbit {

/// SmoothQuant: multiplies each column of weights by largest(input)^alpha / largest(column)^(1 - alpha), and divides
/// whatever makes that input by the same, so that the layer computes what it did. `ranges` follows.
void smooth_layer(DenseLayer& layer, LayerRanges& ranges, double alpha, const ModelSpec& spec);

}  // namespace lowbit
