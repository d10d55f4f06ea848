#include "engine/engine.h"

#include <utility>
#include <vector>

#include "engine/speculation/model_drafter.h"
#include "engine/speculation/ngram_drafter.h"

namespace lowbit {

std::optional<DraftSource> find_draft_source(std::string_view name) {
  // The longer names are llama.cpp's.
  if (name == "auto") return DraftSource::automatic;
  if (name == "none" || name == "off") return DraftSource::none;
  if (name == "ngram" || name == "ngram-simple") return DraftSource::ngram;
  if (name == "draft" || name == "draft-simple") return DraftSource::draft;
  return std::nullopt;
}

Engine::Engine(std::shared_ptr<const LoadedModel> loaded, const EngineOptions& options)
    : loaded_(std::move(loaded)),
      draft_model_(options.draft_model),
      pool_(options.threads, options.prefill_threads),
      context_(model(), pool_, options.context) {
  std::vector<std::unique_ptr<Drafter>> drafters;
  if (options.speculation == DraftSource::automatic || options.speculation == DraftSource::ngram) {
    drafters.push_back(std::make_unique<NgramDrafter>());
  }
  if (draft_model_) {
    check_draft_vocabulary(loaded_->tokenizer(), draft_model_->tokenizer(), draft_model_->name());
    const ContextOptions following{.length = context_.max_length(), .batch = context_.batch(), .is_primary = false};
    drafters.push_back(std::make_unique<ModelDrafter>(draft_context_.emplace(draft_model_->model(), pool_, following)));
  }
  if (!drafters.empty())
    speculator_.emplace(std::move(drafters), SpeculationOptions{.max_draft_length = options.max_draft_length});
}

}  // namespace lowbit
