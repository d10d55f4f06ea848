#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "lab/quantize/model_reader.h"

namespace lowbit {

/// Whether a matrix keeps its codes: no method can improve on weights that their format holds exactly.
inline bool is_frozen(const PlannedMatrix& matrix) {
  return matrix.format->holds_trits() || (matrix.format == &matrix.rows.format() && !matrix.format->is_float());
}

struct FloatMatrix {
  const PlannedMatrix* planned;
  Matrix weights;           ///< [outputs, inputs]: some rows of its FloatProjections.
  std::vector<float> bias;  ///< [outputs], or empty.

  const Tensor& tensor() const { return *planned->rows.tensor; }
  bool is_frozen() const { return lowbit::is_frozen(*planned); }
};

/// One row of the plan's table of tensors, with its weights in f32.
struct FloatProjections {
  Projections& entry;
  Floats weights;  ///< [the outputs of all its matrices, inputs]
  std::vector<FloatMatrix> matrices{};

  bool is_routed() const { return entry.is_expert; }
  /// The matrices of each tensor: several where they are stacked.
  std::vector<std::span<const FloatMatrix>> by_tensor() const;
};

/// The weights of one of the plan's blocks in f32, for calibration to change.
struct FloatBlock {
  FloatBlock(const ModelReader& reader, size_t block_index);

  /// Runs of projections that the block multiplies in one operation, such as the down projections of all its experts.
  /// Their inputs depend only on earlier runs.
  std::vector<std::span<FloatProjections>> operations();
  FloatProjections& find(const Projections& entry) {
    return projections[entry.index - projections.front().entry.index];
  }

  size_t index;
  std::vector<FloatProjections> projections;  ///< In the table's order.
};

}  // namespace lowbit
