#include "engine/loaded_model.h"

#include <utility>

#include "engine/saved_state/fingerprint.h"
#include "io/checkpoint.h"
#include "model/load/format_policy.h"

namespace lowbit {
namespace {

Model load_weights(const Checkpoint& checkpoint, const LoadOptions& options, int threads, Reporter& reporter) {
  ThreadPool pool(threads);
  return {checkpoint, options, pool, reporter};
}

}  // namespace

LoadedModel::LoadedModel(const Checkpoint& checkpoint, std::shared_ptr<const ModelText> text,
                         const LoadOptions& options, int threads, Reporter& reporter)
    : name_(checkpoint.path().string()),
      text_(std::move(text)),
      model_(load_weights(checkpoint, options, threads, reporter)),
      rounds_activations_(lowbit::rounds_activations_by_default(model_, options)) {}

uint64_t LoadedModel::fingerprint() const {
  const std::scoped_lock lock(fingerprint_mutex_);
  if (!fingerprint_) fingerprint_ = weights_fingerprint(model_);
  return *fingerprint_;
}

}  // namespace lowbit
