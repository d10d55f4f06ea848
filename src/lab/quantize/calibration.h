#pragma once

#include <array>
#include <span>
#include <vector>

#include "lab/quantize/hidden_states.h"
#include "lab/quantize/model_reader.h"
#include "lab/quantize/quantize.h"

namespace lowbit {

/// The start of the text, in windows that each begin as the model expects.
CalibrationTokens tokenize_calibration(const Checkpoint& checkpoint, const Calibration& calibration);

/// The largest magnitude in each channel of one layer's activations.
struct LayerRanges {
  std::array<std::vector<float>, kStageCount> inputs;
  std::vector<float> keys;
  std::vector<float> values;
  /// The root of each input's sum of squares instead, without the first token of a window, whose values are huge.
  std::array<std::vector<float>, kStageCount> input_norms;
};

/// Runs the model as it is. The reporter hears of the task "calibrating", which counts layers.
std::vector<LayerRanges> measure_ranges(const ModelReader& reader, const CalibrationTokens& tokens, Reporter& reporter);

/// Raises each of `largest`, which may start empty, to the magnitudes in its column.
void widen_ranges(const Matrix& rows, std::vector<float>& largest);

/// An Error unless some statistic of a stage's input is finite.
void check_activations(float statistic, const Stage& stage);

}  // namespace lowbit
