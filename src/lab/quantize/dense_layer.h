#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "lab/quantize/dense.h"
#include "model/load/plan.h"
#include "model/weights.h"

namespace lowbit {

/// Whether a matrix keeps its codes: no method can improve on weights that their format holds exactly.
inline bool is_frozen(const PlannedMatrix& matrix) {
  return matrix.format->holds_trits() || (matrix.format == &matrix.rows.format() && !matrix.format->is_float());
}

/// A norm or a bias as the decoder uses it, and where it came from. Empty if the model has none.
struct DenseVector {
  const Tensor* tensor = nullptr;
  std::vector<float> values{};
};

struct DenseProjection {
  const PlannedMatrix* planned;
  Matrix weights;  ///< Some rows of its stage's.
  DenseVector bias;

  bool is_frozen() const { return lowbit::is_frozen(*planned); }
};

/// The projections that read one input.
struct Stage {
  DenseVector norm;  ///< The last step in making that input.
  Floats weights;
  std::vector<DenseProjection> projections;
  Norm post_norm;
};

/// The stages of a layer, in order.
enum StageIndex : size_t { kQueryKeyValue, kAttentionOutput, kGateAndUp, kDown, kStageCount };

/// Such a stage reads what the one before it made, and adds to the residual. The others read the residual.
constexpr bool writes_residual(size_t stage) {
  return stage == kAttentionOutput || stage == kDown;
}

/// One layer's weights in f32.
struct DenseLayer {
  size_t index;
  std::array<Stage, kStageCount> stages{};
  Norm query_norm{};
  Norm key_norm{};
};

}  // namespace lowbit
