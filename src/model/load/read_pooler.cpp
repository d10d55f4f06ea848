// The part of the Loader that reads the dense layers of an embedder or a reranker.

#include "base/error.h"
#include "model/binder.h"
#include "model/load/loader.h"

namespace lowbit {

void Loader::read_pooler(Binder& binder) {
  // The heads that the model was trained with.
  for (const char* unused : {"lm_head.", "output.", "model.cls.", "model.pooler."}) source_.pass_over(unused);

  Pooler& pooler = stack_->pooler;
  pooler.outputs = spec_.width;
  for (const DenseSpec& dense : spec_.embedder->dense) {
    const Stem weights{dense.hugging_face + ".weight", dense.gguf + ".weight"};
    const Stem bias{dense.hugging_face + ".bias", dense.gguf + ".bias"};
    const TensorName weights_name{weights.hugging_face, weights.gguf};
    const TensorName bias_name{bias.hugging_face, bias.gguf};
    const size_t inputs = pooler.outputs;
    pooler.outputs = std::max<size_t>(parameter_size(weights_name) / inputs, 1);
    pooler.dense.push_back(
        {&binder.parameter({.name = weights_name, .shape = {pooler.outputs, inputs}, .may_be_quantized = true}),
         has_parameter(bias_name) ? &binder.parameter({bias_name, {pooler.outputs}}) : nullptr, dense.has_tanh});
  }
  // llama.cpp gives a decoder that reranks two labels, "yes" and "no".
  if (spec_.embedder->reranks && pooler.outputs != (spec_.is_bidirectional ? 1 : 2)) {
    fail("{} is a classifier with {} labels, and a reranker has one score; use another model",
         checkpoint_.path().string(), pooler.outputs);
  }
}

}  // namespace lowbit
