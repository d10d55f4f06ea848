#include "model/stack.h"

#include "model/step.h"

namespace lowbit {

Matrix Stack::forward(Step& step) const {
  step.embed(embedding, *blocks.front().norm);
  if (layer_embeddings) layer_embeddings->run(step);
  if (encoder_inputs) encoder_inputs->run(step);
  return run_blocks(step);
}

Matrix Stack::run_blocks(Step& step) const {
  for (size_t index = 0; index < blocks.size(); ++index) {
    const StackedBlock& stacked = blocks[index];
    step.start_block(index == last_stateful_block);
    const Matrix update = step.drop_finished_rows(stacked.block->run(step, step.normed()));
    if (step.rows() == 0) return {};
    step.add_and_normalize(update, *stacked.post_norm, stacked.residual_factor,
                           index + 1 < blocks.size() ? *blocks[index + 1].norm : final_norm);
  }
  return step.normed();
}

void Stack::run_block(Step& step, size_t index) const {
  const StackedBlock& stacked = blocks[index];
  step.normalize(step.residual(), *stacked.norm, step.normed());
  step.start_block(false);
  const Matrix update = stacked.block->run(step, step.normed());
  if (!step.is_cut_short()) step.add_and_normalize(update, *stacked.post_norm, stacked.residual_factor, {});
}

}  // namespace lowbit
