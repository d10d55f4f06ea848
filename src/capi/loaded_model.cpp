#include "capi/loaded_model.h"

#include "base/error.h"
#include "engine/model_defaults.h"
#include "engine/saved_state/fingerprint.h"
#include "kernels/isa.h"
#include "model/check_tokens.h"

namespace lowbit::capi {

LoadedModel::LoadedModel(const Checkpoint& checkpoint, const LoadOptions& options, int threads, Reporter& reporter)
    : tokenizer_(checkpoint), defaults_(model_defaults(checkpoint, tokenizer_)), threads_(threads) {
  try {
    template_ = ChatTemplate::load(checkpoint, tokenizer_);
  } catch (const Error& error) {
    // Raw texts need no template.
    template_fault_ = error.what();
    reporter.notice(template_fault_);
  }
  ThreadPool pool(threads);
  isa_name_ = model_.emplace(checkpoint, options, pool, reporter).isa().name;
}

const ChatTemplate& LoadedModel::chat_template() const {
  if (!template_) throw Error(template_fault_);
  return *template_;
}

void LoadedModel::check_tokens(std::span<const Token> tokens) const {
  lowbit::check_tokens(tokens, model().spec().vocabulary);
}

uint64_t LoadedModel::fingerprint() const {
  const std::scoped_lock lock(fingerprint_mutex_);
  if (!fingerprint_) fingerprint_ = weights_fingerprint(model());
  return *fingerprint_;
}

}  // namespace lowbit::capi
