#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lab/compare/noise.h"
#include "lab/compare/variant.h"

// What a comparison finds out about each row.
namespace lowbit {

/// What may be rounded. Arrays by kind are in this order.
enum ValueKind : size_t { kWeightValues, kActivationValues, kCachedKeys, kCachedValues };
inline constexpr std::array kValueKindNames = {"weights", "activations", "keys", "values"};
template <class T>
using ByValueKind = std::array<T, kValueKindNames.size()>;

/// For each layer, the noise of each of its matrices or inputs.
using LayerNoise = std::vector<std::vector<Noise>>;

/// The mean in dB of those that have an error, so that no one layer's outliers speak for all. Infinite if none has.
double mean_sqnr_db(std::span<const std::vector<Noise>> layers);

/// Of values over the root mean square of their row. Those beyond the range count in the outermost bins.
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
  std::string weight_format;   ///< What most of those really run in.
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

/// 0 or 1 for each item.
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

/// Neighbouring tokens err together, so the units of an interval are runs of them, of equal length to within one.
size_t count_blocks(size_t tokens);

/// A value for each block: the mean of all the tokens, plus the block's excess over its share, per token of an average
/// block. So the blocks have the tokens' mean, and where they are of one length each is its own mean.
std::vector<double> block_values(std::span<const double> per_token);

}  // namespace lowbit
