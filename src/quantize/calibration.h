#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/token.h"
#include "quantize/model_reader.h"
#include "quantize/quantize.h"

namespace lowbit {

/// The start of the text, in windows that each begin as the model expects.
std::vector<Token> tokenize_calibration(const Checkpoint& checkpoint, const Calibration& calibration);

/// The largest magnitude in each channel of one layer's activations.
struct LayerRanges {
  std::array<std::vector<float>, kStageCount> inputs;
  std::vector<float> keys;
  std::vector<float> values;
};

/// Runs the model as it is. The reporter hears of the task "calibrating", which counts layers.
std::vector<LayerRanges> measure_ranges(const ModelReader& reader, std::span<const Token> tokens, ThreadPool& pool,
                                        Reporter& reporter);

/// Raises each of `largest`, which may start empty, to the magnitudes in its column.
void widen_ranges(const Matrix& rows, std::vector<float>& largest);

/// An Error unless some statistic of a stage's input is finite.
void check_activations(float statistic, const Stage& stage);

}  // namespace lowbit
