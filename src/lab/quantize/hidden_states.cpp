#include "lab/quantize/hidden_states.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/memory_budget.h"
#include "ops/attention.h"

namespace lowbit {

HiddenStates::HiddenStates(const ModelReader& reader, const CalibrationTokens& tokens, Observer observer)
    : spec_(reader.plan().spec),
      isa_(reader.processor().isa),
      pool_(reader.processor().pool),
      observer_(std::move(observer)),
      multiplier_(isa_, pool_),
      heads_(spec_, tokens.context != 0 ? tokens.context : spec_.default_context, isa_.rows(), pool_),
      residual_(tokens.ids.size(), spec_.width),
      normed_(tokens.ids.size(), spec_.width),
      inner_(tokens.ids.size(), std::max(spec_.ffn_width, spec_.heads * spec_.head_size)),
      places_(tokens.window),
      queries_(tokens.window, spec_.heads * spec_.head_size),
      keys_(tokens.window, spec_.kv_heads * spec_.head_size),
      values_(tokens.window, keys_.columns),
      update_(tokens.window, spec_.width) {
  const size_t floats = residual_.rows * (residual_.columns + normed_.columns + inner_.columns);
  require_room(memory_room(), static_cast<double>(floats * sizeof(float)),
               fmt::format("calibrating on {} tokens", tokens.ids.size()), "lower --calibration-tokens");
  std::multimap<size_t, size_t> places;
  for (size_t place = 0; place < tokens.ids.size(); ++place) places.emplace(tokens.ids[place], place);
  reader.visit(reader.embedding(), [&](size_t token, const float* values) {
    for (auto [place, end] = places.equal_range(token); place != end; ++place) {
      isa_.rows().scale(values, spec_.embedding_scale, spec_.width, residual_[place->second]);
    }
  });
  heads_.start_batch(window());
  for (size_t position = 0; position < window(); ++position) {
    places_[position] = {0, position};
    heads_.set_position(position, position);
  }
}

Matrix HiddenStates::input_of(size_t stage) const {
  if (!writes_residual(stage)) return normed_;
  return inner_.column_range(0, stage == kDown ? spec_.ffn_width : queries_.columns);
}

Matrix HiddenStates::enter(const DenseLayer& layer, size_t stage) {
  const Matrix input = input_of(stage);
  const Matrix& source = writes_residual(stage) ? input : residual();
  const Norm& norm = layer.stages[stage].norm.values;
  pool_.for_each(input.rows, [&](size_t row, int /*worker*/) { normalize(source[row], norm, input[row]); });
  return input;
}

void HiddenStates::leave(const DenseLayer& layer, size_t stage, const StageLinears& linears) {
  for (size_t first = 0; first < residual_.rows; first += window()) {
    const size_t count = std::min(window(), residual_.rows - first);
    const Matrix x = input_of(stage).row_range(first, count);
    if (stage == kQueryKeyValue) {
      attend(layer, linears, x, input_of(kAttentionOutput).row_range(first, count));
    } else if (stage == kGateAndUp) {
      multiplier_.multiply_gated(x, linears[0], linears[1], spec_.gate, input_of(kDown).row_range(first, count));
    } else {
      multiplier_.multiply(x, {{linears[0], update_.first_rows(count)}});
      pool_.for_each(count, [&](size_t row, int /*worker*/) {
        normalize(update_[row], layer.stages[stage].post_norm, update_[row]);
        isa_.rows().add(update_[row], spec_.width, residual_[first + row]);
      });
    }
  }
}

void HiddenStates::attend(const DenseLayer& layer, const StageLinears& linears, const Matrix& x,
                          const Matrix& attended) {
  const Matrix queries = queries_.first_rows(x.rows);
  const Matrix keys = keys_.first_rows(x.rows);
  const Matrix values = values_.first_rows(x.rows);
  multiplier_.multiply(x, {{linears[0], queries}, {linears[1], keys}, {linears[2], values}});

  const LayerSpec& settings = spec_.layers[layer.index];
  KvCache cache({spec_.kv_heads, spec_.head_size, {settings.window}}, isa_, CacheFormats::named("f32"));
  cache.extend(0, x.rows);
  const auto places = std::span(places_).first(x.rows);
  heads_.finish({queries, keys, values, layer.query_norm, layer.key_norm, settings, places, cache, 0});
  if (observer_) {
    observer_(layer.index, Site::keys, keys);
    observer_(layer.index, Site::values, values);
  }
  Attention(cache, spec_.heads, spec_.attention_scale, isa_, pool_).attend(0, places, queries, attended);
}

void HiddenStates::normalize(const float* x, const Norm& norm, float* y) const {
  if (!norm.empty()) isa_.rows().rms_norm(x, norm.data(), norm.size(), spec_.norm_epsilon, y);
}

}  // namespace lowbit
