#include "model/inputs/layer_embeddings.h"

#include <cmath>
#include <numbers>

#include "model/step.h"

namespace lowbit {

void LayerEmbeddings::run(Step& step) const {
  const Matrix& inputs = step.layer_inputs();
  step.multiplier().multiply({{&projection, 1}, step.residual(), inputs});
  step.start_block(false);
  const Matrix looked_up = step.scratch(inputs.rows, inputs.columns);
  const auto finish_row = [&](size_t row, int /*worker*/) {
    std::visit([&](const auto& rows) { rows.decode_row(step.token(row), looked_up[row]); }, table);
    combine(step.spec(), step.kernels(), looked_up[row], inputs[row]);
  };
  step.pool().for_each(inputs.rows, finish_row);
  step.profiler().finish("embedding", [&] { return projection.demand(inputs.rows); });
}

void LayerEmbeddings::combine(const ModelSpec& spec, const RowKernels& kernels, float* looked_up,
                              float* projected) const {
  const size_t count = spec.layers.size() * norm.weights.size();
  kernels.scale(projected, 1 / std::sqrt(static_cast<float>(spec.width)), count, projected);
  for (size_t first = 0; first < count; first += norm.weights.size()) {
    kernels.rms_norm(projected + first, norm.weights.data(), norm.weights.size(), spec.norm_epsilon, projected + first);
  }
  kernels.scale(looked_up, std::sqrt(static_cast<float>(norm.weights.size())), count, looked_up);
  kernels.add(looked_up, count, projected);
  kernels.scale(projected, std::numbers::sqrt2_v<float> / 2, count, projected);
}

}  // namespace lowbit
