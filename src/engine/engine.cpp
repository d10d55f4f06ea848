#include "engine/engine.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/option_names.h"
#include "engine/speculation/model_drafter.h"
#include "engine/speculation/mtp_drafter.h"
#include "engine/speculation/ngram_drafter.h"

namespace lowbit {
namespace {

/// The options of the context, which keeps hidden states if the prediction layer will draft.
ContextOptions context_options_for(const LoadedModel& loaded, const EngineOptions& options) {
  const bool has_layer = loaded.model().has_prediction_layer();
  if (options.speculation == DraftSource::mtp && !has_layer) {
    fail("{} needs a prediction layer, and {} has none or was loaded without it; use {}",
         option_setting("speculation", "mtp"), loaded.name(), option_setting("speculation", "auto"));
  }
  ContextOptions context = options.context;
  if (has_layer && uses_prediction_layer(options.speculation)) context.hidden_states = MtpDrafter::kHiddenStates;
  return context;
}

}  // namespace

std::optional<DraftSource> find_draft_source(std::string_view name) {
  // The longer names are llama.cpp's.
  if (name == "auto") return DraftSource::automatic;
  if (name == "none" || name == "off") return DraftSource::none;
  if (name == "ngram" || name == "ngram-simple") return DraftSource::ngram;
  if (name == "mtp" || name == "draft-mtp") return DraftSource::mtp;
  if (name == "draft" || name == "draft-simple") return DraftSource::draft;
  return std::nullopt;
}

Engine::Engine(std::shared_ptr<const LoadedModel> loaded, const EngineOptions& options)
    : loaded_(std::move(loaded)),
      draft_model_(options.draft_model),
      pool_(options.threads, options.prefill_threads),
      context_(model(), pool_, context_options_for(*loaded_, options)) {
  std::vector<std::unique_ptr<Drafter>> drafters;
  if (options.speculation == DraftSource::automatic || options.speculation == DraftSource::ngram) {
    drafters.push_back(std::make_unique<NgramDrafter>());
  }
  if (model().has_prediction_layer() && uses_prediction_layer(options.speculation))
    drafters.push_back(std::make_unique<MtpDrafter>(context_));
  if (draft_model_) {
    check_draft_vocabulary(loaded_->tokenizer(), draft_model_->tokenizer(), draft_model_->name());
    const ContextOptions following{.length = context_.max_length(), .batch = context_.batch(), .is_primary = false};
    drafters.push_back(std::make_unique<ModelDrafter>(draft_context_.emplace(draft_model_->model(), pool_, following)));
  }
  if (!drafters.empty())
    speculator_.emplace(std::move(drafters), SpeculationOptions{.max_draft_length = options.max_draft_length});
}

}  // namespace lowbit
