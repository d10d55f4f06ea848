#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "io/checkpoint.h"
#include "model/model.h"

namespace lowbit {

/// With none of them, weights are rounded to nearest.
struct Methods {
  bool smoothquant = false;
  bool svdquant = false;  ///< It smooths too.
  bool gptq = false;

  /// From "rtn", "smoothquant", "svdquant" or "gptq", or several joined by '+' or ','. Any other is an Error.
  static Methods named(std::string_view names);
  std::string name() const;
  bool smooth() const { return smoothquant || svdquant; }
  bool need_calibration() const { return smoothquant || svdquant || gptq; }
};

struct Recipe {
  /// Of these, `weights`, `head` and `tensors` count.
  LoadOptions formats{};
  Methods methods{};
  /// How much of the activations' range smoothing moves into the weights, from 0 to 1; by default, the method's own.
  std::optional<double> alpha{};
  /// Of SVDQuant's branch.
  size_t rank = 32;
  /// Whether to record the scales that nvfp4-calibrated needs for activations and the KV cache. It takes calibration.
  bool records_scales = false;
};

struct Calibration {
  static constexpr size_t kFewestTokens = 16;

  std::string text;
  std::string origin;  ///< Names the text in errors.
  /// The most to take from its start.
  size_t tokens = 8192;
};

/// Quantizes one model by any number of recipes, which share what it has learned of the activations.
class Quantizer {
 public:
  /// The references must outlive it. Text that is empty or too short is an Error.
  Quantizer(const Checkpoint& checkpoint, const std::optional<Calibration>& calibration, ThreadPool& pool,
            Reporter& reporter);
  ~Quantizer();

  /// Writes a packed file if `output` ends in .lowbit, GGUF if in .gguf, and else a Hugging Face folder of decoded
  /// weights. Returns its size in bytes. The reporter hears of "calibrating" and "quantizing" in layers.
  size_t write(const Recipe& recipe, const std::filesystem::path& output);

  /// As many as the text gave.
  size_t calibration_tokens() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lowbit
