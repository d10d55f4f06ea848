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

void divide_outputs(std::span<const float> factors, DenseProjection& projection) {
  for (size_t row = 0; row < projection.weights.rows; ++row) {
    const float factor = factors[row];
    for (size_t i = 0; i < projection.weights.columns; ++i) projection.weights[row][i] /= factor;
  }
  divide_by(factors, projection.bias.values);
}

void smooth_stage(DenseLayer& layer, size_t index, LayerRanges& ranges, const Recipe& recipe, const ModelSpec& spec) {
  Stage& stage = layer.stages[index];
  // Without a norm before it, an input is linear in the outputs of the value or the up projection.
  DenseProjection* maker = stage.norm.tensor == nullptr ? &layer.stages[index - 1].projections.back() : nullptr;
  if (std::ranges::any_of(stage.projections, &DenseProjection::is_frozen) || (maker && maker->is_frozen())) return;

  // The query heads of a group read the same values, and so must share their factors.
  const size_t channels = stage.weights.columns;
  const size_t group = maker != nullptr ? channels / maker->weights.rows : 1;
  const size_t head = group > 1 ? spec.head_size : 1;
  const auto source_of = [&](size_t channel) { return channel / head / group * head + channel % head; };
  const auto by_source = [&](std::span<const float> largest) {
    std::vector<float> merged(channels / group);
    for (size_t i = 0; i < channels; ++i) merged[source_of(i)] = std::max(merged[source_of(i)], largest[i]);
    return merged;
  };
  std::vector<float> columns;
  widen_ranges(stage.weights, columns);
  const std::vector<float>& inputs = (recipe.methods.awq ? ranges.input_norms : ranges.inputs)[index];
  const std::vector<float> shared = smoothing_factors(by_source(inputs), by_source(columns), recipe);

  std::vector<float> factors(channels);
  for (size_t i = 0; i < channels; ++i) factors[i] = shared[source_of(i)];
  for (size_t row = 0; row < stage.weights.rows; ++row) {
    for (size_t i = 0; i < channels; ++i) stage.weights[row][i] *= factors[i];
  }
  divide_by(factors, ranges.inputs[index]);
  divide_by(factors, stage.norm.values);
  if (maker != nullptr) divide_outputs(shared, *maker);
  if (maker != nullptr && index == kAttentionOutput) divide_by(shared, ranges.values);
}

}  // namespace

void smooth_layer(DenseLayer& layer, LayerRanges& ranges, const Recipe& recipe, const ModelSpec& spec) {
  // Backwards, since a stage may change the weights of the one before it.
  for (size_t index = kStageCount; index-- > 0;) smooth_stage(layer, index, ranges, recipe, spec);
}

}  // namespace lowbit
