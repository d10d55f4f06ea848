#include "lab/quantize/held_out_divergence.h"

#include <span>
#include <string>

#include "lab/quantize/packed_copy.h"

namespace lowbit {

double measure_divergence(const Checkpoint& checkpoint, const std::filesystem::path& output, const Windows& windows,
                          const std::filesystem::path& workplace, const ComputeContext& compute, Reporter& reporter) {
  Reporter silent;
  const std::string isa(compute.isa.name);
  const LoadOptions exact{.weights = "keep", .activations = "f32", .isa = isa, .omits_prediction_layer = true};
  const Checkpoint original = packed_copy(checkpoint, exact, workplace, compute, reporter);
  const Model reference(original, exact, compute.pool, silent);
  const Checkpoint quantized(output);
  const Model model(quantized, {.isa = isa, .omits_prediction_layer = true}, compute.pool, silent);

  const size_t length = windows.windows.front().size();
  Context reference_context(reference, compute.pool, {.length = length, .kv = "f32"});
  Context context(model, compute.pool, {.length = length});
  size_t scored = 0;
  const auto show_progress = [&](std::span<const float> logits) {
    reporter.progress("measuring", scored += logits.size() / model.spec().vocabulary, windows.scored_tokens());
  };
  reporter.progress("measuring", 0, windows.scored_tokens());
  return evaluate(windows, context, &reference_context, show_progress).divergence->kl;
}

}  // namespace lowbit
