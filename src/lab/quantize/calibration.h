#pragma once

#include <array>
#include <span>
#include <vector>

#include "lab/quantize/calibration_pass.h"
#include "lab/quantize/float_block.h"
#include "lab/quantize/quantize.h"

namespace lowbit {

/// Statistics of each channel of the activations. They are empty for an expert that no token was routed to.
struct ActivationRanges {
  /// By the row of TensorTable::projections: the largest magnitudes of its input.
  std::vector<std::vector<float>> inputs;
  /// The root of each input's sum of squares instead, without the first token of a window, whose values are huge.
  std::vector<std::vector<float>> input_norms;
  /// By the row of TensorTable::caches: the largest magnitudes.
  std::vector<std::vector<float>> keys;
  std::vector<std::vector<float>> values;
};

/// Runs the model as it is. The reporter hears of the task "calibrating", which counts layers.
ActivationRanges measure_ranges(const ModelReader& reader, const CalibrationTokens& tokens, Reporter& reporter);

/// Calls `visit` with each block in f32, and reports the layers done.
void for_each_block(const ModelReader& reader, std::string_view task, Reporter& reporter,
                    const std::function<void(FloatBlock&)>& visit);

/// Raises each of `largest`, which may start empty, to the magnitudes in its column.
void widen_ranges(const Matrix& rows, std::vector<float>& largest);

/// An Error unless some statistic of the matrix's input is finite.
void check_activations(float statistic, const Tensor& matrix);

}  // namespace lowbit
