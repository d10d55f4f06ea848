#include "engine/state/fingerprint.h"

#include <span>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "base/checksum.h"
#include "model/model.h"
#include "model/weights.h"

namespace lowbit {
namespace {

class Fingerprint {
 public:
  template <class... Numbers>
  void add_numbers(Numbers... numbers) {
    (checksum_.add(std::as_bytes(std::span(&numbers, 1))), ...);
  }

  void add(std::span<const std::byte> bytes) {
    add_numbers(uint64_t{bytes.size()});
    checksum_.add(bytes);
  }

  void add_text(std::string_view text) { add(std::as_bytes(std::span(text))); }
  void add(const std::vector<float>& values) { add(std::as_bytes(std::span(values))); }

  void add(const PackedMatrix& matrix) {
    add_text(matrix.format->name);
    add_text(to_string(matrix.layout));
    add(std::span(matrix.tiles, matrix.bytes()));
  }

  void add(const Linear& linear) {
    if (linear.weights().format == nullptr) return;
    add(linear.weights());
    add_text(to_string(linear.input()));
    add_numbers(linear.input().rounding.row_scale.value_or(0), linear.epilogue().scale);
    add(linear.epilogue().bias);
    if (const auto& branch = linear.epilogue().branch) {
      add(branch->v);
      add(branch->u);
    }
  }

  void add(const LayerWeights& layer) {
    for (const Linear* linear :
         {&layer.query, &layer.key, &layer.value, &layer.output, &layer.gate, &layer.up, &layer.down}) {
      add(*linear);
    }
    for (const Norm* norm : {&layer.attention_norm, &layer.query_norm, &layer.key_norm, &layer.attended_norm,
                             &layer.post_attention_norm, &layer.ffn_norm, &layer.hidden_norm, &layer.post_ffn_norm}) {
      add(*norm);
    }
    add_numbers(layer.cache_ranges.keys.value_or(0), layer.cache_ranges.values.value_or(0));
  }

  uint64_t value() const { return checksum_.value(); }

 private:
  Checksum checksum_;
};

}  // namespace

ModelIdentity::ModelIdentity(const Model& model) {
  const ModelSpec& spec = model.spec();
  Fingerprint fingerprint;
  fingerprint.add_numbers(uint64_t{spec.vocabulary}, uint64_t{spec.layers.size()});
  fingerprint.add(model.weights().final_norm);
  hash = fingerprint.value();
  description = fmt::format("{} of {} layers, width {} and {} tokens, id {:016x}", spec.family, spec.layers.size(),
                            spec.width, spec.vocabulary, hash);
}

uint64_t weights_fingerprint(const Model& model) {
  const ModelSpec& spec = model.spec();
  Fingerprint fingerprint;
  fingerprint.add_text(model.isa().name);
  fingerprint.add_numbers(spec.heads, spec.kv_heads, spec.head_size, spec.norm_epsilon, spec.embedding_scale,
                          spec.attention_scale, spec.gate);
  for (const LayerSpec& layer : spec.layers) fingerprint.add_numbers(layer.window, layer.rope ? *layer.rope + 1 : 0);
  fingerprint.add(model.weights().embedding);
  for (const LayerWeights& layer : model.weights().layers) fingerprint.add(layer);
  return fingerprint.value();
}

uint64_t cache_fingerprint(const Model& model, uint64_t weights, ThreadPool& pool, ContextOptions options) {
  options.times_steps = false;
  Context context(model, pool, options);
  Fingerprint fingerprint;
  fingerprint.add_numbers(weights, options.rotate_keys);
  fingerprint.add_text(context.kv_format());
  fingerprint.add_text(options.queries);
  for (const RopeSpec& choices : model.spec().ropes) {
    const Rope& rope = choices.for_context(context.max_length());
    fingerprint.add(rope.frequencies);
    fingerprint.add_numbers(rope.magnitude);
  }

  // The pages of a few tokens show a change in arithmetic or layout that nobody thought to list above.
  constexpr size_t kProbeTokens = 4;
  std::vector<Row> rows;
  for (size_t position = 0; position < kProbeTokens && position < context.max_length(); ++position) {
    rows.push_back({0, position, static_cast<Token>(model.spec().vocabulary * position / kProbeTokens), false});
  }
  context.step(rows);
  context.save(0, [&](std::span<const std::byte> bytes) { fingerprint.add(bytes); });
  return fingerprint.value();
}

}  // namespace lowbit
