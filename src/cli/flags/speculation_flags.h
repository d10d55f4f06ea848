#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/flags/model_flags.h"
#include "cli/options.h"
#include "engine/speculation/speculator.h"

namespace lowbit {

class Tokenizer;

/// Where run and chat take their guesses from.
struct SpeculationFlags {
  void declare(Options& options);
  /// A UsageError if they contradict each other.
  void check() const;

  enum class Source { automatic, none, ngram, draft };

  Source source = Source::automatic;
  std::optional<std::string> draft_model;
  size_t longest_draft = kLongestDraft;
};

/// A Speculator as the flags ask, with its draft model, which runs on the runtime's threads.
class LoadedSpeculator {
 public:
  LoadedSpeculator(const SpeculationFlags& flags, const ModelFlags& model, Runtime& runtime,
                   const Tokenizer& tokenizer);

  Speculator& speculator() { return speculator_; }

 private:
  Context& load_draft(const std::string& name, const ModelFlags& model, Runtime& runtime, const Tokenizer& tokenizer);

  std::optional<Model> draft_model_;
  std::optional<Context> draft_context_;
  Speculator speculator_;
};

}  // namespace lowbit
