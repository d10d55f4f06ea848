#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "model/adapter.h"
#include "model/spec.h"
#include "ops/tuning_options.h"

namespace lowbit {

class Checkpoint;
class Isa;
struct Stack;
struct Tower;

/// The format of the matrices that have `pattern` in their name, Hugging Face's or GGUF's. It takes a shell's
/// wildcards.
struct TensorFormat {
  std::string pattern;
  std::string format;
};

/// A LoRA adapter: a PEFT folder or a GGUF file.
struct AdapterOption {
  /// From PATH or PATH:SCALE.
  static AdapterOption parse(const std::string& argument);
  /// The folder's name, or the file's without its ending.
  std::string name() const;

  std::string path;
  float scale = 1;
};

struct LoadOptions {
  /// A format's name, or "keep". When empty, a Hugging Face folder of floats becomes q8_0 and all else is kept.
  std::string weights{};
  /// The format of the embedding table and the output head. When empty, q8_0 if `weights` quantizes the rest.
  std::string head{};
  /// A format's name. When empty, 8 bits in the weights' own groups, and f32 against floats of any size.
  std::string activations{};
  /// When empty, the quickest that this CPU runs; for a packed file, one that reads its tiles in place.
  std::string isa{};
  /// "i2_s", "tl1", "tl2" or "popcount". When empty, the fastest.
  std::string ternary_kernel{};
  /// These overrule `weights` and `head`, and a later one an earlier. One that matches nothing is an Error.
  std::vector<TensorFormat> tensors{};
  /// The format of a coarser copy of the head, which then gives all logits but the best few hundred. When empty, none.
  std::string screen_head{};
  /// As TuningOptions::named takes it.
  std::string tuning{};
  /// Passes over the checkpoint's prediction layer, which serves only to draft tokens.
  bool omits_prediction_layer = false;
  std::vector<AdapterOption> adapters{};
  /// As `weights`, for the vision tower. When unset it follows `weights`, with q8_0 in place of any other quantization.
  std::optional<std::string> tower_weights{};
};

/// What became of one of the checkpoint's tensors. Layout, activations and kernels are empty for a plain vector.
struct TensorReport {
  std::string name;
  std::vector<size_t> shape;
  std::string source_format;
  std::string format;
  std::string layout{};
  std::string activations{};
  std::string decode_kernel{};
  std::string prefill_kernel{};
  size_t bytes = 0;
};

/// Packed weights bound to kernels. Immutable, so any number of contexts and threads can share one.
class Model {
 public:
  /// Keeps no reference to its arguments.
  Model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter);
  ~Model();

  const ModelSpec& spec() const { return spec_; }
  const Isa& isa() const { return *isa_; }
  /// What the autotuners of its contexts must keep to.
  const TuningOptions& tuning() const { return tuning_; }
  size_t weight_bytes() const;
  bool has_prediction_layer() const;
  const Stack& stack() const { return *stack_; }
  const std::vector<Adapter>& adapters() const { return adapters_; }
  const std::vector<TensorReport>& tensors() const { return tensors_; }
  /// Loads the vision tower when it is first asked for, on any thread. An Error if there is none that works.
  const Tower& tower(ThreadPool& pool) const;

 private:
  struct LazyTower;

  ModelSpec spec_;
  TuningOptions tuning_;
  const Isa* isa_;
  std::unique_ptr<const Stack> stack_;
  std::vector<Adapter> adapters_;
  std::vector<TensorReport> tensors_;
  std::unique_ptr<LazyTower> tower_;
};

}  // namespace lowbit
