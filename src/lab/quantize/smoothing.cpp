#include "lab/quantize/smoothing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/exact_math.h"

namespace lowbit {
namespace {

/// No factor strays further than this from the typical one. A channel that is idle in the text may not be in use.
constexpr double kWidestFactor = 100;

constexpr double kSmoothQuantAlpha = 0.5;
constexpr double kAwqAlpha = 0.4;

/// Their geometric mean is 1, which keeps weights and activations within the range of the formats without a scale.
std::vector<float> smoothing_factors(std::span<const float> inputs, std::span<const float> weights,
                                     const Recipe& recipe) {
  const double alpha = recipe.alpha.value_or(recipe.methods.awq ? kAwqAlpha : kSmoothQuantAlpha);
  const double beta = recipe.methods.awq ? 0 : 1 - alpha;
  const auto is_live = [&](size_t i) { return inputs[i] > 0 && weights[i] > 0; };
  std::vector<double> logs(inputs.size());
  size_t live = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_live(i)) continue;
    logs[i] = alpha * exact::log(inputs[i]) - beta * exact::log(weights[i]);
    ++live;
  }
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(std::max<size_t>(live, 1));
  std::vector<float> factors(inputs.size(), 1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_live(i))
      factors[i] = static_cast<float>(std::clamp(exact::exp(logs[i] - mean), 1 / kWidestFactor, kWidestFactor));
  }
  return factors;
}

void divide_by(std::span<const float> factors, std::vector<float>& values) {
  for (size_t i = 0; i < values.size(); ++i) values[i] /= factors[i];
}

void divide_outputs(std::span<const float> factors, FloatMatrix& matrix) {
  for (size_t row = 0; row < matrix.weights.rows; ++row) {
    const float factor = factors[row];
    for (size_t i = 0; i < matrix.weights.columns; ++i) matrix.weights[row][i] /= factor;
  }
  divide_by(factors, matrix.bias);
}

/// Projections that read one input, and so share their factors: a router and all its experts, say.
using InputReaders = std::vector<FloatProjections*>;

/// Backwards, since smoothing an input changes the weights that make it.
std::vector<InputReaders> readers_from_last_input(FloatBlock& block) {
  std::vector<InputReaders> inputs(1);
  for (FloatProjections& projections : block.projections) {
    (projections.entry.source == nullptr ? inputs.front() : inputs.emplace_back()).push_back(&projections);
  }
  std::ranges::reverse(inputs);
  return inputs;
}

/// `maker` is null if a norm makes the input. Returns the factors by which its outputs were divided, if they were.
std::vector<float> smooth_input(const InputReaders& readers, FloatMatrix* maker, ActivationRanges& ranges,
                                const Recipe& recipe) {
  const auto has_frozen = [](const FloatProjections* each) {
    return std::ranges::any_of(each->matrices, &FloatMatrix::is_frozen);
  };
  if (std::ranges::any_of(readers, has_frozen) || (maker != nullptr && maker->is_frozen())) return {};

  // The query heads of a group read the same values, and so must share their factors.
  const Projections& entry = readers.front()->entry;
  const size_t channels = entry.inputs();
  const size_t group = maker != nullptr ? channels / maker->weights.rows : 1;
  const auto source_of = [&, head = entry.head_size](size_t channel) {
    return channel / head / group * head + channel % head;
  };
  const auto merge = [&](std::span<const float> largest, std::vector<float>& by_source) {
    for (size_t i = 0; i < largest.size(); ++i) by_source[source_of(i)] = std::max(by_source[source_of(i)], largest[i]);
  };
  std::vector<float> inputs(channels / group);
  std::vector<float> weights(channels / group);
  for (const FloatProjections* reader : readers) {
    merge((recipe.methods.awq ? ranges.input_norms : ranges.inputs)[reader->entry.index], inputs);
    std::vector<float> columns;
    if (!reader->entry.is_exact) widen_ranges(reader->weights, columns);
    merge(columns, weights);
  }

  std::vector<float> shared = smoothing_factors(inputs, weights, recipe);
  std::vector<float> factors(channels);
  for (size_t i = 0; i < channels; ++i) factors[i] = shared[source_of(i)];
  for (const FloatProjections* reader : readers) {
    for (size_t row = 0; row < reader->weights.rows; ++row) {
      for (size_t i = 0; i < channels; ++i) reader->weights[row][i] *= factors[i];
    }
    divide_by(factors, ranges.inputs[reader->entry.index]);
  }
  if (maker != nullptr) {
    divide_outputs(shared, *maker);
  } else {
    divide_by(factors, entry.norm->weights);
  }
  return shared;
}

}  // namespace

void smooth_block(FloatBlock& block, const TensorTable& table, ActivationRanges& ranges, const Recipe& recipe) {
  for (const InputReaders& readers : readers_from_last_input(block)) {
    if (!std::ranges::all_of(readers, [](const FloatProjections* each) { return each->entry.can_rescale; })) continue;
    const Projections& entry = readers.front()->entry;
    FloatMatrix* maker = entry.norm == nullptr ? &block.find(*entry.source).matrices.back() : nullptr;
    const std::vector<float> factors = smooth_input(readers, maker, ranges, recipe);
    if (maker == nullptr || factors.empty()) continue;
    for (size_t cache = 0; cache < table.caches.size(); ++cache) {
      if (table.caches[cache].values == maker->planned->linear) divide_by(factors, ranges.values[cache]);
    }
  }
}

}  // namespace lowbit
