#pragma once

#include <cstddef>
#include <string>

#include "cli/options.h"
#include "engine/download_check.h"
#include "io/checkpoint.h"
#include "model/context.h"
#include "model/model.h"

namespace lowbit {

/// The MODEL argument, and how to load and run it.
struct ModelFlags {
  /// MODEL alone, for a command that loads no weights.
  void declare_name(Options& options);
  void declare(Options& options);
  /// All of `declare` but MODEL, -t and --isa.
  void declare_settings(Options& options);
  /// Two of the parts of that.
  void declare_tensors(Options& options);
  void declare_cache(Options& options);

  /// Downloads the model if need be. A UsageError if none was named.
  std::filesystem::path locate(Parts parts) const;
  /// Locates and opens it, and says what had to be repaired.
  Checkpoint open(Parts parts, Reporter& reporter) const;
  /// What `locate` found, for a Runtime. A hub model that `load` would quantize comes from the cache of packed files
  /// instead, and `load` then keeps its formats.
  Checkpoint open_to_run(const std::filesystem::path& path, Reporter& reporter);
  Checkpoint open_to_run(Reporter& reporter) { return open_to_run(locate(Parts::everything), reporter); }

  std::string name;
  ModelUse use = ModelUse::run;
  size_t threads = 0;
  size_t prefill_threads = 0;
  LoadOptions load;
  ContextOptions context;
  bool kv_given = false;
};

/// A model that is ready to step.
struct Runtime {
  Runtime(const Checkpoint& checkpoint, const ModelFlags& flags, Reporter& reporter);

  /// Tells of rounding that no flag asked for, of a screened head, and of a context that the model was not trained for.
  void announce(const ModelFlags& flags, Reporter& reporter) const;

  ThreadPool pool;
  Model model;
  Context context;
};

}  // namespace lowbit
