#include "model/plan.h"

#include <algorithm>

#include "base/float_mode.h"
#include "model/loader.h"
#include "model/read_config.h"
#include "model/read_spec.h"

namespace lowbit {

ModelPlan plan_model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter) {
  const StandardFloatMode mode;
  const Config stated = read_config(checkpoint);
  const Family& family = find_family(stated);
  const Config config = stated.over(parse_config(family.defaults));
  ModelPlan plan{family, config, read_spec(config, family), {}, {}};

  Loader(checkpoint, config, family, plan.spec, options, isa_named("portable"), pool)
      .plan(config.flag("tie_word_embeddings").value_or(false), plan, reporter);
  // The loader begins with the embedding table and the head.
  plan.spec.vocabulary = plan.matrices.front().rows.count;
  const auto in_layer = [&](const PlannedMatrix& matrix) {
    return plan.gguf_names.at(matrix.rows.tensor).starts_with("blk.");
  };
  std::ranges::rotate(plan.matrices, std::ranges::find_if(plan.matrices, in_layer));
  return plan;
}

}  // namespace lowbit
