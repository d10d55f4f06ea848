#include "quantize/hidden_states.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ops/attention.h"

namespace lowbit {

HiddenStates::HiddenStates(const ModelReader& reader, std::span<const Token> tokens, ThreadPool& pool, Observer observer)
    : spec_(reader.plan().spec),
      isa_(isa_named("")),
      pool_(pool),
      observer_(std::move(observer)),
      multiplier_(isa_, pool),
      residual_(tokens.size(), spec_.width),
      normed_(tokens.size(), spec_.width),
      inner_(tokens.size(), std::max(spec_.ffn_width, spec_.heads * spec_.head_size)),
      angles_(kCalibrationWindow, spec_.ropes.size() * spec_.head_size),
      queries_(kCalibrationWindow, spec_.heads * spec_.head_size),
      keys_(kCalibrationWindow, spec_.kv_heads * spec_.head_size),
      values_(kCalibrationWindow, keys_.columns),
      update_(kCalibrationWindow, spec_.width) {
  std::multimap<size_t, size_t> places;
  for (size_t place = 0; place < tokens.size(); ++place) places.emplace(tokens[place], place);
  reader.visit(reader.embedding(), [&](size_t token, const float* values) {
    for (auto [place, end] = places.equal_range(token); place != end; ++place) {
      isa_.rows().scale(values, spec_.embedding_scale, spec_.width, residual_[place->second]);
    }
  });
  for (size_t index = 0; index < spec_.ropes.size(); ++index) {
    const Rope& rope = spec_.ropes[index].for_context(spec_.default_context);
    for (size_t position = 0; position < std::min(angles_.rows, tokens.size()); ++position) {
      float* cos = angles_[position] + index * spec_.head_size;
      rope.angles(position, cos, cos + rope.pairs());
    }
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
  for (size_t first = 0; first < residual_.rows; first += kCalibrationWindow) {
    const size_t count = std::min(kCalibrationWindow, residual_.rows - first);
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

void HiddenStates::attend(const DenseLayer& layer, const StageLinears& linears, const Matrix& x, const Matrix& attended) {
  const Matrix queries = queries_.first_rows(x.rows);
  const Matrix keys = keys_.first_rows(x.rows);
  const Matrix values = values_.first_rows(x.rows);
  multiplier_.multiply(x, {{linears[0], queries}, {linears[1], keys}, {linears[2], values}});

  const LayerSpec& settings = spec_.layers[layer.index];
  const size_t size = spec_.head_size;
  const auto normalize_and_turn = [&](const Matrix& heads, const Norm& norm, size_t row) {
    for (float* head = heads[row]; head < heads[row] + heads.columns; head += size) {
      normalize(head, norm, head);
      if (!settings.rope) continue;
      const size_t pairs = spec_.ropes[*settings.rope].rope.pairs();
      const float* cos = angles_[row] + *settings.rope * size;
      isa_.rows().rotate(cos, cos + pairs, pairs, head);
    }
  };
  KvCache cache({spec_.kv_heads, size, {settings.window}}, isa_, CacheFormats::named("f32"));
  cache.extend(0, x.rows);
  std::vector<Place> places(x.rows);
  pool_.for_each(x.rows, [&](size_t row, int /*worker*/) {
    places[row] = {0, row};
    normalize_and_turn(queries, layer.query_norm, row);
    normalize_and_turn(keys, layer.key_norm, row);
    for (size_t head = 0; head < spec_.kv_heads; ++head) {
      cache.store(0, places[row], head, keys[row] + head * size, values[row] + head * size);
    }
  });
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
