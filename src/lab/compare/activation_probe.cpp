#include "lab/compare/activation_probe.h"

#include <algorithm>

#include "formats/catalog.h"
#include "model/weights.h"
#include "ops/hadamard.h"

namespace lowbit {
namespace {

/// Where a site's noise goes, and the first matrix that it feeds, if any.
struct SitePlace {
  ValueKind kind;
  size_t index;
  Linear LayerWeights::* consumer;
};

/// In the order of Site.
constexpr SitePlace kSitePlaces[kSiteCount] = {{kActivationValues, 0, &LayerWeights::query},
                                               {kCachedKeys, 0, nullptr},
                                               {kCachedValues, 0, nullptr},
                                               {kActivationValues, 1, &LayerWeights::output},
                                               {kActivationValues, 2, &LayerWeights::gate},
                                               {kActivationValues, 3, &LayerWeights::down}};

/// A rounding that starts afresh every `span` values, or never if that is 0.
struct SpanRounding {
  Rounding rounding;
  size_t span = 0;
};

SpanRounding input_rounding(const Linear& linear) {
  const InputFormat& input = linear.input();
  if (input.rounding.format != nullptr) return {input.rounding};
  if (input.activations == Activations::f32) return {{&formats::kF32}};
  if (input.activations == Activations::int4) return {{&formats::kInt4}};
  return {{&formats::kInt8}, input.activations == Activations::grouped ? linear.kernel_for(1).input.fold : 0};
}

SpanRounding cache_rounding(const Format& format, std::optional<float> range, size_t head_size) {
  return {format.needs_calibration() ? Rounding::of_tensor(format, *range) : Rounding{&format}, head_size};
}

Noise rounding_noise(std::span<const float> values, const SpanRounding& how) {
  std::vector<float> rounded(values.size());
  const size_t span = how.span != 0 ? how.span : values.size();
  for (size_t first = 0; first < values.size(); first += span) {
    how.rounding.round(&values[first], std::min(span, values.size() - first), &rounded[first]);
  }
  Noise noise;
  noise.add(values, rounded);
  return noise;
}

}  // namespace

ActivationProbe::ActivationProbe(const Model& model, const CacheFormats& cache, size_t tokens, bool fills_histograms,
                                 ThreadPool& pool, TextResult& result)
    : model_(model),
      cache_(cache),
      stride_(std::max<size_t>(tokens / kTokens, 1)),
      fills_histograms_(fills_histograms),
      pool_(pool),
      result_(result),
      seen_(model.spec().layers.size()) {
  for (const SitePlace& place : kSitePlaces) {
    result.noise[place.kind].assign(seen_.size(), std::vector<Noise>(place.index + 1));
  }
}

void ActivationProbe::observe(size_t layer, Site site, const Matrix& rows) {
  size_t& seen = seen_[layer][static_cast<size_t>(site)];
  std::vector<std::span<const float>> sample;
  for (size_t row = 0; row < rows.rows; ++row) {
    if (++seen % stride_ == 0) sample.emplace_back(rows[row], rows.columns);
  }
  std::vector<Noise> noises(sample.size());
  pool_.for_each(sample.size(), [&](size_t i, int /*worker*/) { noises[i] = noise_of(layer, site, sample[i]); });

  const SitePlace& place = kSitePlaces[static_cast<size_t>(site)];
  Noise& total = result_.noise[place.kind][layer][place.index];
  for (size_t i = 0; i < sample.size(); ++i) {
    total.signal += noises[i].signal;
    total.error += noises[i].error;
    if (fills_histograms_) result_.histograms[place.kind].add(sample[i]);
  }
}

Noise ActivationProbe::noise_of(size_t layer, Site site, std::span<const float> token) const {
  const LayerWeights& weights = model_.weights().layers[layer];
  if (const auto consumer = kSitePlaces[static_cast<size_t>(site)].consumer) {
    return rounding_noise(token, input_rounding(weights.*consumer));
  }
  const size_t head_size = model_.spec().head_size;
  if (site == Site::values) {
    return rounding_noise(token, cache_rounding(*cache_.values, weights.cache_ranges.values, head_size));
  }
  std::vector<float> keys(token.begin(), token.end());
  for (size_t first = 0; cache_.rotates_keys && first < keys.size(); first += head_size) {
    hadamard_rotate(std::span(keys).subspan(first, head_size));
  }
  return rounding_noise(keys, cache_rounding(*cache_.keys, weights.cache_ranges.keys, head_size));
}

}  // namespace lowbit
