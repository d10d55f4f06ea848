#include "model/model.h"

#include "base/float_mode.h"
#include "model/loader.h"
#include "model/read_spec.h"

namespace lowbit {

Model::Model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter)
    : isa_(&isa_named(options.isa)) {
  const StandardFloatMode mode;
  const ModelSettings settings = read_settings(checkpoint);
  Loader loader(checkpoint, settings, options, *isa_, pool);
  weights_ = loader.load(reporter);
  spec_ = settings.spec;
  spec_.vocabulary = weights_->embedding.outputs;
  tensors_ = loader.reports();
}

Model::~Model() = default;

}  // namespace lowbit
