#include "lab/compare/activation_probe.h"

#include <algorithm>

#include "base/hadamard.h"
#include "formats/catalog.h"
#include "model/stack.h"

namespace lowbit {
namespace {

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
    : table_(model.stack().table),
      cache_(cache),
      stride_(std::max<size_t>(tokens / kTokens, 1)),
      fills_histograms_(fills_histograms),
      pool_(pool),
      result_(result) {
  const auto add_site = [&](Site::Kind site, size_t index, ValueKind kind, size_t layer) {
    result.noise[kind].resize(model.spec().layers.size());
    tallies_.insert({{site, index}, {kind, layer, result.noise[kind][layer].size()}});
    result.noise[kind][layer].emplace_back();
  };
  for (const Projections& each : table_.projections)
    add_site(Site::Kind::input, each.index, kActivationValues, each.layer);
  for (size_t index = 0; index < table_.caches.size(); ++index) {
    add_site(Site::Kind::keys, index, kCachedKeys, table_.caches[index].layer);
    add_site(Site::Kind::values, index, kCachedValues, table_.caches[index].layer);
  }
}

void ActivationProbe::observe(const Site& site, const Matrix& rows) {
  Tally& tally = tallies_.at({site.kind, site.index});
  std::vector<std::span<const float>> sample;
  for (size_t row = 0; row < rows.rows; ++row) {
    if (++tally.tokens % stride_ == 0) sample.emplace_back(rows[row], rows.columns);
  }
  std::vector<Noise> noises(sample.size());
  pool_.for_each(sample.size(), [&](size_t i, int /*worker*/) { noises[i] = noise_of(site, sample[i]); });

  Noise& total = result_.noise[tally.kind][tally.layer][tally.index];
  for (size_t i = 0; i < sample.size(); ++i) {
    total.signal += noises[i].signal;
    total.error += noises[i].error;
    if (fills_histograms_) result_.histograms[tally.kind].add(sample[i]);
  }
}

Noise ActivationProbe::noise_of(const Site& site, std::span<const float> token) const {
  if (site.kind == Site::Kind::input)
    return rounding_noise(token, input_rounding(table_.projections[site.index].linears.front()));
  const auto& [heads, head_size, window, ranges, has_picture_mask] = table_.state.caches[site.index];
  if (site.kind == Site::Kind::values) {
    return rounding_noise(token, cache_rounding(*cache_.values, ranges.values, head_size));
  }
  std::vector<float> keys(token.begin(), token.end());
  for (size_t first = 0; cache_.rotates_keys && first < keys.size(); first += head_size) {
    hadamard_rotate(std::span(keys).subspan(first, head_size));
  }
  return rounding_noise(keys, cache_rounding(*cache_.keys, ranges.keys, head_size));
}

}  // namespace lowbit
