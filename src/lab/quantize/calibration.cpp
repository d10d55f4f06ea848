#include "lab/quantize/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "formats/magnitude.h"
#include "io/printable.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

/// A window's first token is where attention rests when it has nothing to look at. A few of its channels are so large
/// that they would outweigh all the other tokens, so it is left out.
std::vector<float> column_norms(const Matrix& x, size_t window) {
  std::vector<float> norms(x.columns);
  for (size_t row = 0; row < x.rows; ++row) {
    if (row % window == 0) continue;
    for (size_t i = 0; i < x.columns; ++i) norms[i] += x[row][i] * x[row][i];
  }
  for (float& norm : norms) norm = std::sqrt(norm);
  return norms;
}

}  // namespace

CalibrationTokens tokenize_calibration(const Checkpoint& checkpoint, const Calibration& calibration) {
  if (calibration.text.find_first_not_of(" \t\r\n") == std::string::npos) {
    fail("the calibration text in {} is empty; give some pages like those that the model will see", calibration.origin);
  }
  const Tokenizer tokenizer(checkpoint);
  const std::vector<Token> text = tokenizer.encode(calibration.text);
  if (text.size() < Calibration::kFewestTokens) {
    fail("the calibration text in {} is too short: it has {} tokens, and needs at least {}; give some pages of text",
         calibration.origin, text.size(), Calibration::kFewestTokens);
  }
  const size_t window = calibration.context != 0 ? calibration.context : Calibration::kUsualWindow;
  std::vector<Token> tokens;
  for (size_t next = 0; next < text.size() && tokens.size() < calibration.tokens; ++next) {
    if (tokens.size() % window == 0) {
      tokens.insert(tokens.end(), tokenizer.prefix().begin(), tokenizer.prefix().end());
    }
    tokens.push_back(text[next]);
  }
  tokens.resize(std::min(tokens.size(), calibration.tokens));
  return {tokens, std::min(window, tokens.size()), calibration.context};
}

void widen_ranges(const Matrix& rows, std::vector<float>& largest) {
  largest.resize(rows.columns);
  for (size_t row = 0; row < rows.rows; ++row) {
    for (size_t i = 0; i < rows.columns; ++i) {
      // As bits, a NaN is larger than any number, and so is not lost.
      const auto magnitude = std::bit_cast<int32_t>(std::abs(rows[row][i]));
      largest[i] = std::bit_cast<float>(std::max(std::bit_cast<int32_t>(largest[i]), magnitude));
    }
  }
}

void check_activations(float statistic, const Stage& stage) {
  if (std::isfinite(statistic)) return;
  fail("the input of tensor '{}' overflows on the calibration text; the checkpoint is damaged, so download it again",
       printable(stage.projections[0].planned->rows.tensor->name));
}

std::vector<LayerRanges> measure_ranges(const ModelReader& reader, const CalibrationTokens& tokens,
                                        Reporter& reporter) {
  std::vector<LayerRanges> ranges(reader.plan().spec.layers.size());
  reporter.progress("calibrating", 0, ranges.size());
  HiddenStates states(reader, tokens, [&](size_t layer, Site site, const Matrix& rows) {
    widen_ranges(rows, site == Site::keys ? ranges[layer].keys : ranges[layer].values);
  });
  for (size_t index = 0; index < ranges.size(); ++index) {
    const DenseLayer layer = reader.read_layer(index);
    for (size_t stage = 0; stage < kStageCount; ++stage) {
      std::vector<float>& largest = ranges[index].inputs[stage];
      const Matrix x = states.enter(layer, stage);
      widen_ranges(x, largest);
      ranges[index].input_norms[stage] = column_norms(x, tokens.window);
      for (const std::vector<float>* measured : {&largest, &ranges[index].input_norms[stage]}) {
        check_activations(largest_magnitude(measured->data(), measured->size()), layer.stages[stage]);
      }
      states.leave(layer, stage, StageLinears(layer.stages[stage], reader.processor()));
    }
    reporter.progress("calibrating", index + 1, ranges.size());
  }
  return ranges;
}

}  // namespace lowbit
