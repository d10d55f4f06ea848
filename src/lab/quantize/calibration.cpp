#include "lab/quantize/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "formats/magnitude.h"
#include "io/printable.h"
#include "lab/quantize/trial_tiles.h"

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

void check_activations(float statistic, const Tensor& matrix) {
  if (std::isfinite(statistic)) return;
  fail("the input of tensor '{}' overflows on the calibration text; the checkpoint is damaged, so download it again",
       printable(matrix.name));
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
        check_activations(largest_magnitude(measured->data(), measured->size()), projections.matrices[0].tensor());
      }
    }
  });
  return ranges;
}

}  // namespace lowbit
