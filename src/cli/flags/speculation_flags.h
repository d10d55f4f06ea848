#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "cli/flags/model_flags.h"
#include "cli/options.h"

namespace lowbit {

/// The speculative decoding flags of run, chat and serve.
class SpeculationFlags {
 public:
  void declare(Options& options);
  /// A UsageError if the flags contradict each other.
  void check() const;
  /// As ModelFlags::load_model, with the prediction layer if these flags draft with it.
  std::shared_ptr<const LoadedModel> load_model(ModelFlags model, const Checkpoint& checkpoint,
                                                std::shared_ptr<const ModelText> text, Reporter& reporter) const;
  /// The model's engine options with these flags applied. It loads the draft model, if any.
  EngineOptions engine_options(const ModelFlags& model) const;

 private:
  DraftSource source_ = DraftSource::automatic;
  std::optional<std::string> draft_model_;
  size_t max_draft_length_ = kMaxDraftLength;
};

}  // namespace lowbit
