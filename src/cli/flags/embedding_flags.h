#pragma once

#include <fstream>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/model_flags.h"
#include "cli/terminal/terminal.h"
#include "engine/embedding/embedding_input.h"

namespace lowbit {

/// What `embed` and `rerank` share: the model, and the texts that it is given.
class EmbeddingFlags {
 public:
  /// `noun` is what the help calls a text, such as "document".
  void declare(Options& options, std::string_view noun);

  /// Loads the model.
  const EmbeddingInputs& load(EmbeddingInputs::Task task);

  using MakeInput = std::function<EmbeddingInput(std::string_view text, std::string_view name)>;
  /// Gets the next texts, and their results side by side.
  using TakeResults = std::function<void(std::span<const std::string_view> texts, std::span<const float> results)>;
  /// Computes the texts of -p and then the lines of -f, a piece of the file at a time.
  void compute(const MakeInput& make_input, const TakeResults& take);

  EmbeddingOptions settings;
  std::optional<std::string> file;
  bool json = false;

 private:
  ModelFlags model_;
  std::vector<std::string> texts_;
  TerminalReporter reporter_;
  std::ifstream stream_;
  std::optional<Engine> engine_;
  std::optional<EmbeddingInputs> inputs_;
};

}  // namespace lowbit
