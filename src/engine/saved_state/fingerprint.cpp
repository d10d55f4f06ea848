#include "engine/saved_state/fingerprint.h"

#include <span>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "base/checksum.h"
#include "model/model.h"
#include "model/weights.h"

namespace lowbit {
namespace {

// Structs are taken apart whole in this file, so that it does not compile until a new member is hashed or passed over.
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
    const auto& [scale, bias, branch] = linear.epilogue();
    add_numbers(linear.input().rounding.row_scale.value_or(0), scale);
    add(bias);
    if (branch) {
      add(branch->v);
      add(branch->u);
    }
  }

  void add(const LayerWeights& layer) {
    const auto& [attention_norm, query, key, value, query_norm, key_norm, cache_ranges, attended_norm, output,
                 post_attention_norm, ffn_norm, gate, up, hidden_norm, down, post_ffn_norm] = layer;
    for (const Linear* linear : {&query, &key, &value, &output, &gate, &up, &down}) add(*linear);
    for (const Norm* norm : {&attention_norm, &query_norm, &key_norm, &attended_norm, &post_attention_norm, &ffn_norm,
                             &hidden_norm, &post_ffn_norm}) {
      add(*norm);
    }
    add_numbers(cache_ranges.keys.value_or(0), cache_ranges.values.value_or(0));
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
  // The lengths and ropes count only through a context, in cache_fingerprint. No key depends on the head.
  const auto& [family, vocabulary, trained_context, default_context, width, ffn_width, heads, kv_heads, head_size,
               norm_epsilon, embedding_scale, attention_scale, logit_cap, gate, ropes, layer_specs] = model.spec();
  const auto& [memory, mapping, verifier, embedding, layers, final_norm, head, coarse_head] = model.weights();
  Fingerprint fingerprint;
  fingerprint.add_text(model.isa().name);
  fingerprint.add_numbers(width, ffn_width, heads, kv_heads, head_size, norm_epsilon, embedding_scale, attention_scale,
                          gate);
  for (const auto& [window, rope] : layer_specs) fingerprint.add_numbers(window, rope ? *rope + 1 : 0);
  fingerprint.add(embedding);
  for (const LayerWeights& layer : layers) fingerprint.add(layer);
  return fingerprint.value();
}

uint64_t cache_fingerprint(const Model& model, uint64_t weights, ThreadPool& pool, ContextOptions options) {
  options.is_primary = false;
  Context context(model, pool, options);
  Fingerprint fingerprint;
  fingerprint.add_numbers(weights, options.rotate_keys);
  fingerprint.add_text(context.kv_format());
  fingerprint.add_text(options.queries);
  for (const RopeSpec& choices : model.spec().ropes) {
    const auto& [frequencies, magnitude] = choices.for_context(context.max_length());
    fingerprint.add(frequencies);
    fingerprint.add_numbers(magnitude);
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
