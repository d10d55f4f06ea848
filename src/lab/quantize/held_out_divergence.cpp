#include "lab/quantize/held_out_divergence.h"

#include <span>
#include <string>

#include "base/partial_output.h"
#include "convert/pack.h"

namespace lowbit {

double measure_divergence(const Checkpoint& checkpoint, const std::filesystem::path& output, const Windows& windows, const std::filesystem::path& workplace, const ComputeContext& compute, Reporter& reporter) {
  Reporter silent;
  const std::string isa(compute.isa.name);
  const LoadOptions exact{.weights = "keep", .activations = "f32", .isa = isa, .omits_prediction_layer = checkpoint.packed() == nullptr};
  const PartialOutput scratch(PartialOutput::Kind::folder, workplace, output);
  const std::filesystem::path copy = scratch.path() / "model.lowbit";
  pack_model(checkpoint, plan_model(checkpoint, exact, compute.pool, silent), target_named(isa), copy, compute.pool, reporter);
  const Checkpoint original(copy);
  const Model reference(original, exact, compute.pool, silent);
  const Checkpoint quantized(output);
  const Model model(quantized, {.isa = isa, .omits_prediction_layer = true}, compute.pool, silent);

  const size_t length = windows.windows.front().size();
  Context reference_context(reference, compute.pool, {.length = length, .kv = "f32"});
  Context context(model, compute.pool, {.length = length});
  size_t scored = 0;
  const auto show_progress = [&](std::span<const float> logits) { reporter.progress("measuring", scored += logits.size() / model.spec().vocabulary, windows.scored_tokens()); };
  reporter.progress("measuring", 0, windows.scored_tokens());
  return evaluate(windows, context, &reference_context, show_progress).divergence->kl;
}

}  // namespace lowbit
