#include "cli/flags/speculation_flags.h"

#include <memory>
#include <utility>

namespace lowbit {

void SpeculationFlags::declare(Options& options) {
  options.group("Speculation", [&] {
    options.add(
        {"--speculation,--spec-type", "KIND",
         "How tokens are drafted, which changes only the speed: auto, none, ngram, mtp or draft (default: auto)",
         [this](const std::string& name) {
           const std::optional<DraftSource> source = find_draft_source(name);
           if (!source)
             throw UsageError(fmt::format("--speculation takes auto, none, ngram, mtp or draft, not \"{}\"", name));
           source_ = *source;
         }});
    options.operand("-md,--draft-model,--model-draft,--spec-draft-model,-hfd", "PATH|NAME", draft_model_,
                    "A smaller model with the same vocabulary, to draft with");
    options.count("--draft-max,--spec-draft-n-max", max_draft_length_, {0, kMostTokens},
                  "Most draft tokens in a step, up to 15 (default: 15)");
  });
}

void SpeculationFlags::check() const {
  if (draft_model_ && draft_model_->empty()) throw UsageError("--draft-model takes a name that is not empty");
  if (source_ == DraftSource::draft && !draft_model_) throw UsageError("--speculation draft needs a --draft-model");
  if (draft_model_ && !uses_draft_model(source_)) {
    throw UsageError("--draft-model needs --speculation auto or draft");
  }
}

std::shared_ptr<const LoadedModel> SpeculationFlags::load_model(ModelFlags model, const Checkpoint& checkpoint,
                                                                std::shared_ptr<const ModelText> text,
                                                                Reporter& reporter) const {
  model.loads_prediction_layer = uses_prediction_layer(source_);
  return model.load_model(checkpoint, std::move(text), reporter);
}

EngineOptions SpeculationFlags::engine_options(const ModelFlags& model) const {
  EngineOptions options = model.engine_options();
  options.speculation = source_;
  options.max_draft_length = max_draft_length_;
  if (!draft_model_) return options;
  ModelFlags draft;
  draft.name = *draft_model_;
  draft.threads = model.threads;
  draft.load.isa = model.load.isa;
  // The draft model's quantization cannot change the output, so its notices are dropped.
  Reporter silent;
  const Checkpoint checkpoint = draft.open_to_run(silent);
  options.draft_model = draft.load_model(checkpoint, std::make_shared<const ModelText>(checkpoint), silent);
  return options;
}

}  // namespace lowbit
