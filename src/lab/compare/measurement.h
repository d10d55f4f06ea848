#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lab/compare/noise.h"
#include "lab/compare/variant.h"

// The measurements of each row of a comparison.
namespace lowbit {

/// The kinds of values that may be quantized, as indices into a ByValueKind.
enum ValueKind : size_t { kWeightValues, kActivationValues, kCachedKeys, kCachedValues };
inline constexpr std::array kValueKindNames = {"weights", "activations", "keys", "values"};
template <class T>
using ByValueKind = std::array<T, kValueKindNames.size()>;

/// For each layer, the noise of each of its matrices or inputs.
using LayerNoise = std::vector<std::vector<Noise>>;

/// The mean SQNR over entries with a nonzero error, or infinity if none has. Averaging in dB keeps one layer's outliers
/// from dominating.
double mean_sqnr_db(std::span<const std::vector<Noise>> layers);

/// A histogram of values divided by their row's RMS. Values out of range count in the outermost bins.
struct Histogram {
  static constexpr size_t kBins = 64;
  static constexpr double kRange = 16;

  void add(std::span<const float> row);

  std::array<size_t, kBins> counts{};
  double peak = 0;
};

struct Footprint {
  size_t bytes = 0;
  double bits_per_weight = 0;  ///< In the layers' matrices, with their scales and low-rank branches.
  std::string weight_format;   ///< The format that most of those matrices really run in.
  std::string head_format;
  double kv_bytes_per_token = 0;
};

/// What one pass over the text shows. The three measures have a value for each block of tokens.
struct TextResult {
  Footprint footprint;
  std::vector<double> kl;
  std::vector<double> loss;
  std::vector<double> agreement;
  ByValueKind<LayerNoise> noise;
  ByValueKind<Histogram> histograms;  ///< Only the baseline fills them.
  std::vector<std::string> notices;
};

/// In tokens a second.
struct SpeedResult {
  double prefill = 0;
  double decode = 0;
};

/// Whether each item was answered correctly, as 0 or 1.
struct TaskResult {
  std::vector<double> correct;
  std::vector<double> correct_norm;  ///< Empty for exact answers.
};

struct MeasuredRow {
  Variant variant;
  std::optional<TextResult> text{};
  std::optional<SpeedResult> speed{};
  std::vector<std::optional<TaskResult>> tasks{};
  bool reused = false;  ///< Whether an earlier run measured all of it.
};

/// The number of blocks to split the tokens into, with lengths equal to within one. Errors of nearby tokens are
/// correlated, so confidence intervals treat blocks as the samples.
size_t count_blocks(size_t tokens);

/// One value per block: mean + (block sum - mean * block length) / average block length. These values have the same
/// mean as the tokens, and if all blocks are equally long, each is its block's mean.
std::vector<double> block_values(std::span<const double> per_token);

}  // namespace lowbit
