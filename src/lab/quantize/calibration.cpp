#include "lab/quantize/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "formats/magnitude.h"
#include "io/printable.h"
#include "lab/quantize/trial_tiles.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

/// A window's first token is where attention rests when it has nothing to look at. A few of its channels are so large
/// that they would outweigh all the other tokens, so it is left out. Among an expert's rows it comes first too.
void add_squares(const Matrix& window, std::vector<float>& sums) {
  sums.resize(window.columns);
  for (size_t row = 1; row < window.rows; ++row) {
    for (size_t i = 0; i < window.columns; ++i) sums[i] += window[row][i] * window[row][i];
  }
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

void check_activations(float statistic, const FloatProjections& projections) {
  if (std::isfinite(statistic)) return;
  fail("the input of tensor '{}' overflows on the calibration text; the checkpoint is damaged, so download it again",
       printable(projections.matrices[0].tensor().name));
}

void for_each_block(const ModelReader& reader, std::string_view task, Reporter& reporter,
                    const std::function<void(FloatBlock&)>& visit) {
  const std::vector<StackedBlock>& blocks = reader.plan().stack->blocks;
  const size_t layers = reader.plan().spec.layers.size();
  for (size_t index = 0; index < blocks.size(); ++index) {
    if (index == 0 || blocks[index].layer != blocks[index - 1].layer)
      reporter.progress(task, blocks[index].layer, layers);
    FloatBlock block(reader, index);
    visit(block);
  }
  reporter.progress(task, layers, layers);
}

ActivationRanges measure_ranges(const ModelReader& reader, const CalibrationTokens& tokens, Reporter& reporter) {
  const TensorTable& table = reader.plan().stack->table;
  const std::vector<std::vector<float>> by_input(table.projections.size());
  const std::vector<std::vector<float>> by_cache(table.caches.size());
  ActivationRanges ranges{by_input, by_input, by_cache, by_cache};
  const Observer observer = [&](const Site& site, const Matrix& rows) {
    if (site.kind == Site::Kind::keys) return widen_ranges(rows, ranges.keys[site.index]);
    if (site.kind == Site::Kind::values) return widen_ranges(rows, ranges.values[site.index]);
    widen_ranges(rows, ranges.inputs[site.index]);
    add_squares(rows, ranges.input_norms[site.index]);
  };

  CalibrationPass pass(reader, tokens);
  for_each_block(reader, "calibrating", reporter, [&](const FloatBlock& block) {
    TrialTiles tiles(reader.compute());
    tiles.lend_fine(block);
    pass.run_block(block.index, observer);
    for (const FloatProjections& projections : block.projections) {
      std::vector<float>& norms = ranges.input_norms[projections.entry.index];
      for (float& norm : norms) norm = std::sqrt(norm);
      for (const std::vector<float>* measured : {&ranges.inputs[projections.entry.index], &norms}) {
        check_activations(largest_magnitude(measured->data(), measured->size()), projections);
      }
    }
  });
  return ranges;
}

}  // namespace lowbit
