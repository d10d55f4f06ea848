#include "cli/flags/speculation_flags.h"

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "engine/speculation/model_drafter.h"
#include "engine/speculation/ngram_drafter.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

using GuessSource = SpeculationFlags::Source;

/// The longer names are llama.cpp's.
GuessSource guess_source_named(std::string_view name) {
  if (name == "auto") return GuessSource::automatic;
  if (name == "none" || name == "off") return GuessSource::none;
  if (name == "ngram" || name == "ngram-simple") return GuessSource::ngram;
  if (name == "draft" || name == "draft-simple") return GuessSource::draft;
  throw UsageError(fmt::format("--speculation takes auto, none, ngram or draft, not \"{}\"", name));
}

}  // namespace

void SpeculationFlags::declare(Options& options) {
  options.add({"--speculation,--spec-type", "KIND", "Guess tokens ahead, for speed alone: auto, none, ngram or draft",
               [this](const std::string& name) { source = guess_source_named(name); }});
  options.operand("-md,--draft-model,--model-draft,--spec-draft-model,-hfd", "PATH|NAME", draft_model,
                  "A smaller model with the same vocabulary, to guess with");
  options.count("--draft-max,--spec-draft-n-max", longest_draft, {0, kMostTokens},
                "Most guesses in a step (default, and never more than: 15)");
}

void SpeculationFlags::check() const {
  if (draft_model && draft_model->empty()) throw UsageError("--draft-model takes a name that is not empty");
  if (source == Source::draft && !draft_model) throw UsageError("--speculation draft needs a --draft-model");
  if (draft_model && (source == Source::none || source == Source::ngram)) {
    throw UsageError("--draft-model needs --speculation auto or draft");
  }
}

LoadedSpeculator::LoadedSpeculator(const SpeculationFlags& flags, const ModelFlags& model, Runtime& runtime,
                                   const Tokenizer& tokenizer) {
  std::vector<std::unique_ptr<Drafter>> drafters;
  if (flags.source == GuessSource::automatic || flags.source == GuessSource::ngram) {
    drafters.push_back(std::make_unique<NgramDrafter>());
  }
  if (flags.draft_model) {
    drafters.push_back(std::make_unique<ModelDrafter>(load_draft(*flags.draft_model, model, runtime, tokenizer)));
  }
  speculator_ = Speculator(std::move(drafters), {.longest_draft = flags.longest_draft});
}

Context& LoadedSpeculator::load_draft(const std::string& name, const ModelFlags& model, Runtime& runtime,
                                      const Tokenizer& tokenizer) {
  ModelFlags draft;
  draft.name = name;
  draft.threads = model.threads;
  draft.load.isa = model.load.isa;
  draft.context.length = runtime.context.max_length();
  draft.context.batch = runtime.context.batch();
  draft.context.is_primary = false;
  // How a draft is rounded cannot change the reply, so there is nothing to announce.
  Reporter silent;
  const Checkpoint checkpoint = draft.open_to_run(silent);
  check_draft_vocabulary(tokenizer, Tokenizer(checkpoint), name);
  draft_model_.emplace(checkpoint, draft.load, runtime.pool, silent);
  return draft_context_.emplace(*draft_model_, runtime.pool, draft.context);
}

}  // namespace lowbit
