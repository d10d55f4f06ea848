#include "model/model.h"

#include "base/float_mode.h"
#include "model/loader.h"
#include "model/read_config.h"
#include "model/read_spec.h"

namespace lowbit {

Model::Model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter)
    : isa_(&isa_named(options.isa)) {
  const StandardFloatMode mode;
  const Config stated = read_config(checkpoint);
  const Family& family = find_family(stated);
  const Config config = stated.over(parse_config(family.defaults));
  spec_ = read_spec(config, family);

  Loader loader(checkpoint, config, family, spec_, options, *isa_, pool);
  weights_ = loader.load(config.flag("tie_word_embeddings").value_or(false), pool, reporter);
  spec_.vocabulary = weights_->embedding.outputs;
  tensors_ = loader.reports();
}

Model::~Model() = default;

}  // namespace lowbit
