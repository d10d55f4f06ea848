#include "model/prediction_layer.h"

#include "model/step.h"

namespace lowbit {

Matrix PredictionLayer::forward(Step& step, const PackedMatrix& embedding, const Matrix& hidden) const {
  const size_t width = hidden.columns;
  step.embed(embedding, {});
  step.start_block(false);
  const Matrix joined = step.scratch(hidden.rows, 2 * width);
  step.normalize(step.residual(), *embedding_norm, joined.column_range(0, width));
  step.normalize(hidden, *hidden_norm, joined.column_range(width, width));
  step.multiply(*projection, joined, {step.residual()});
  step.normalize(step.residual(), *stack.blocks.front().norm, step.normed());
  return stack.run_blocks(step);
}

}  // namespace lowbit
