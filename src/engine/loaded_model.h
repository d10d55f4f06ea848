#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/model_text.h"
#include "model/model.h"

namespace lowbit {

/// All that a checkpoint gives, for every front end. It is immutable, so any number of Engines can share one.
class LoadedModel {
 public:
  /// `text` comes apart so that a prompt can be checked before the weights are loaded. It is null for work on token
  /// ids alone, such as a benchmark.
  LoadedModel(const Checkpoint& checkpoint, std::shared_ptr<const ModelText> text, const LoadOptions& options,
              int threads, Reporter& reporter);

  const std::string& name() const { return name_; }
  const Model& model() const { return model_; }
  const ModelText& text() const { return *text_; }
  const Tokenizer& tokenizer() const { return text_->tokenizer(); }
  /// Whether activations become int8 though no format was named for them.
  bool rounds_activations_by_default() const { return rounds_activations_; }
  /// The weights_fingerprint, worked out when it is first asked for.
  uint64_t fingerprint() const;

 private:
  std::string name_;
  std::shared_ptr<const ModelText> text_;
  Model model_;
  bool rounds_activations_;
  mutable std::mutex fingerprint_mutex_;
  mutable std::optional<uint64_t> fingerprint_;
};

}  // namespace lowbit
