#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/options.h"
#include "engine/download_check.h"
#include "engine/engine.h"
#include "io/checkpoint.h"

namespace lowbit {

/// The MODEL argument, and how to load and run it.
struct ModelFlags {
  /// MODEL alone, for a command that loads no weights.
  void declare_name(Options& options);
  void declare(Options& options);
  /// All of `declare` but MODEL.
  void declare_running(Options& options);
  /// All of `declare` but MODEL, -t and --isa.
  void declare_settings(Options& options);
  /// These three declare --tensor, --no-mtp and the KV cache options, which `declare_settings` includes.
  void declare_tensors(Options& options);
  void declare_no_mtp(Options& options);
  /// --mmproj and --tower-weights.
  void declare_tower(Options& options);
  void declare_cache(Options& options);

  /// An Error for a format or another name that does not exist.
  void check() const;
  /// Downloads the model if need be. A UsageError if none was named.
  std::filesystem::path locate(Parts parts) const;
  /// Locates and opens it, and says what had to be repaired.
  Checkpoint open(Parts parts, Reporter& reporter) const;
  /// Opens the path from `locate` for `load_model`. A hub model that `load` would quantize comes from the cache of
  /// packed files instead, and `load` is changed to keep its formats.
  Checkpoint open_to_run(const std::filesystem::path& path, Reporter& reporter);
  Checkpoint open_to_run(Reporter& reporter) { return open_to_run(locate(Parts::everything), reporter); }

  /// These two give the arguments for an Engine without speculative decoding. `lowbit ps` lists the model while it
  /// is loaded.
  std::shared_ptr<const LoadedModel> load_model(const Checkpoint& checkpoint, std::shared_ptr<const ModelText> text,
                                                Reporter& reporter) const;
  EngineOptions engine_options() const;
  /// Reports quantization that no flag asked for, and other settings that cost accuracy.
  void announce(const Engine& engine, Reporter& reporter) const;

  /// An Error that gives the right command, for an embedder or a reranker.
  void require_text_generator(const Checkpoint& checkpoint) const;
  /// An Error if --mmproj names a tower that does not fit the model.
  void use_named_tower(Checkpoint& checkpoint) const;

  std::string name;
  std::optional<std::string> mmproj;
  ModelUse use = ModelUse::run;
  size_t threads = 0;
  size_t prefill_threads = 0;
  LoadOptions load;
  /// Whether `load_model` takes the prediction layer, if `load` allows it. The cache of packed files has it either way,
  /// so that all commands share one entry.
  bool loads_prediction_layer = false;
  ContextOptions context;
  bool kv_given = false;
};

}  // namespace lowbit
