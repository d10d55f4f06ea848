#include "engine/download_check.h"

#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "io/model_parts.h"
#include "model/load/plan.h"
#include "model/load/read_spec.h"
#include "model/load/ternary_policy.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

void check_loadable(const Checkpoint& outline) {
  const StandardFloatMode mode;
  ThreadPool pool(1);
  if (outline.container() == Container::gguf) {
    Reporter silent;
    // The model can run without its prediction layer, so a fault in that is no reason to refuse the file.
    plan_model(outline, {.omits_prediction_layer = true}, pool, silent);
  } else {
    // A folder's tensors are not known yet. Constructing the policy validates its "quantization_config".
    const TernaryPolicy checked(outline, read_settings(outline).config, {}, pool);
  }
}

}  // namespace

DownloadCheck download_check(ModelUse use) {
  return [use](const Checkpoint& outline) {
    if (use != ModelUse::read_tensors) refuse_model_part(outline);
    if (use == ModelUse::load || use == ModelUse::run) check_loadable(outline);
    if (use == ModelUse::tokenize || use == ModelUse::run) const Tokenizer checked(outline);
  };
}

}  // namespace lowbit
