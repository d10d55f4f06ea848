#include "model/load/plan.h"

#include <algorithm>

#include "base/float_mode.h"
#include "model/load/loader.h"

namespace lowbit {

const PlannedMatrix* ModelPlan::head() const {
  for (const std::string_view name : {"output.weight", "token_embd.weight"}) {
    const auto found =
        std::ranges::find_if(matrices, [&](const PlannedMatrix& matrix) { return gguf_name_of(matrix) == name; });
    if (found != matrices.end() && !spec.pools()) return &*found;
  }
  return nullptr;
}

ModelPlan plan_model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter) {
  const StandardFloatMode mode;
  checkpoint.verify_weights(reporter);
  ModelPlan plan{read_settings(checkpoint), {}, {}};
  plan.omits_prediction_layer = options.omits_prediction_layer;
  Loader(checkpoint, plan, options, isa_named("portable"), pool).plan(plan, reporter);
  for (const Tensor& tensor : checkpoint.tensors()) plan.tensors.push_back(&tensor);
  for (const Tensor& tensor : plan.views->tensors()) plan.tensors.push_back(&tensor);
  // The loader begins with the embedding table and the head.
  plan.spec.vocabulary = plan.matrices.front().rows.count;
  const auto in_layer = [&](const PlannedMatrix& matrix) { return plan.is_in_layer(matrix); };
  std::rotate(plan.matrices.begin(), std::ranges::find_if(plan.matrices, in_layer), plan.matrices.end());
  return plan;
}

}  // namespace lowbit
