#include "lab/quantize/packed_copy.h"

#include "base/partial_output.h"
#include "convert/pack.h"

namespace lowbit {

Checkpoint packed_copy(const Checkpoint& checkpoint, LoadOptions options, const std::filesystem::path& workplace,
                       const ComputeContext& compute, Reporter& reporter) {
  Reporter silent;
  options.omits_prediction_layer = checkpoint.packed() == nullptr;
  const PartialOutput scratch(PartialOutput::Kind::folder, workplace, workplace);
  const std::filesystem::path path = scratch.path() / "model.lowbit";
  pack_model(checkpoint, plan_model(checkpoint, options, compute.pool, silent), target_named(compute.isa.name), path,
             compute.pool, reporter);
  return Checkpoint(path);
}

}  // namespace lowbit
