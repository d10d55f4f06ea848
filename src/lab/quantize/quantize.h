#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "io/checkpoint.h"
#include "io/importance_matrix.h"
#include "model/model.h"

namespace lowbit {

/// With none of them, weights are rounded to nearest.
struct Methods {
  bool smoothquant = false;
  bool svdquant = false;  ///< It smooths too.
  bool gptq = false;
  bool awq = false;  ///< Smoothing by another rule, for when only the weights are coarse.

  /// From one of `list`, or several joined by '+' or ','; else an Error.
  static Methods named(std::string_view names);
  /// The names of them all, or of those that have some property, for help and errors.
  static std::string list(bool (Methods::*property)() const = nullptr);
  std::string name() const;
  bool smooth() const { return smoothquant || awq || svdquant; }
  bool need_calibration() const { return smooth() || gptq; }
};

/// How large the result may be.
struct SizeTarget {
  /// The whole file's bytes; or the mean bits of a weight, with all scales, among the matrices whose formats are
  /// chosen.
  double amount;
  bool in_bits;
};

struct Recipe {
  /// Of these, `weights`, `head`, `tensors` and `isa` count.
  LoadOptions formats{};
  Methods methods{};
  /// How much of the activations' range smoothing moves into the weights, from 0 to 1; by default, the method's own.
  std::optional<double> alpha{};
  /// Of SVDQuant's branch.
  size_t rank = 32;
  /// Whether to record the scales that nvfp4-calibrated needs for activations and the KV cache. It takes calibration.
  bool records_scales = false;
  /// The instruction set that a packed file is for; when empty, the one that does the work.
  std::string target{};
  /// If set, it takes the place of `formats.weights`. The result's KL is then measured, and an interrupted run can go
  /// on.
  std::optional<SizeTarget> size{};
  /// If set, it guides the rounding, without any of the methods.
  std::shared_ptr<const ImportanceMatrix> importance{};

  bool calibrates() const { return methods.need_calibration() || records_scales; }
};

struct Calibration {
  static constexpr size_t kFewestTokens = 16;
  static constexpr size_t kUsualWindow = 512;

  /// Without one, the model writes its own.
  std::optional<std::string> text;
  std::string origin;  ///< Names the text in errors.
  /// The most to take from it.
  size_t tokens = 8192;
  /// The length of its windows, at least kFewestTokens. With 0, they are kUsualWindow in the model's default context.
  size_t context = 0;

  size_t window() const { return context != 0 ? context : kUsualWindow; }
};

/// What a recipe gave.
struct Quantized {
  size_t bytes = 0;
  /// The formats of the layers' matrices, each with its number of weights. The commonest comes first.
  std::vector<std::pair<const Format*, size_t>> formats{};
  const Format* head = nullptr;  ///< Null in an embedder.
  double bits_per_weight = 0;    ///< In the layers' matrices, with their row and block scales.
  size_t calibration_tokens = 0;
  std::optional<double> kl{};  ///< On text that calibration did not see.
};

/// Quantizes one model by any number of recipes, which share what it has learned of the activations.
class Quantizer {
 public:
  /// The references must outlive it. Text that is empty or too short is an Error.
  Quantizer(const Checkpoint& checkpoint, const std::optional<Calibration>& calibration, ThreadPool& pool,
            Reporter& reporter);
  ~Quantizer();

  /// Writes a packed file if `output` ends in .lowbit, GGUF if in .gguf, in any case, and else a Hugging Face folder of
  /// decoded weights. The reporter hears of "calibrating" and "quantizing" in layers, and of "writing" and "measuring"
  /// in tokens.
  Quantized write(const Recipe& recipe, const std::filesystem::path& output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lowbit
