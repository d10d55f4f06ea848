#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/loaded_model.h"
#include "engine/speculation/speculator.h"
#include "model/context.h"

namespace lowbit {

/// Where drafts come from. "automatic" takes n-grams, and the prediction layer and the draft model if there are any.
enum class DraftSource { automatic, none, ngram, mtp, draft };

inline bool uses_prediction_layer(DraftSource source) {
  return source == DraftSource::automatic || source == DraftSource::mtp;
}

inline bool uses_draft_model(DraftSource source) {
  return source == DraftSource::automatic || source == DraftSource::draft;
}

/// From a name as users give it. Nothing for an unknown one.
std::optional<DraftSource> find_draft_source(std::string_view name);

struct EngineOptions {
  int threads = 0;          ///< 0 means one for each core.
  int prefill_threads = 0;  ///< 0 means `threads`.
  ContextOptions context{};
  DraftSource speculation = DraftSource::none;
  /// A smaller model with the same vocabulary.
  std::shared_ptr<const LoadedModel> draft_model{};
  size_t max_draft_length = kMaxDraftLength;
};

/// A loaded model with all that it takes to run it: threads, a context and a speculator. One thread uses it at a time.
class Engine {
 public:
  Engine(std::shared_ptr<const LoadedModel> loaded, const EngineOptions& options);

  const LoadedModel& loaded() const { return *loaded_; }
  const Model& model() const { return loaded_->model(); }
  ThreadPool& pool() { return pool_; }
  Context& context() { return context_; }
  const Context& context() const { return context_; }
  /// Null if speculation is off.
  Speculator* speculator() { return speculator_ ? &*speculator_ : nullptr; }

 private:
  std::shared_ptr<const LoadedModel> loaded_;
  std::shared_ptr<const LoadedModel> draft_model_;
  ThreadPool pool_;
  Context context_;
  std::optional<Context> draft_context_;
  std::optional<Speculator> speculator_;
};

}  // namespace lowbit
