#include "engine/saved_state/fingerprint.h"

#include <span>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "base/checksum.h"
#include "model/model.h"
#include "model/stack.h"
#include "model/towers/tower.h"

namespace lowbit {
namespace {

// This file uses structured bindings so that a new struct member fails to compile until it is hashed or ignored here.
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

  void add(const Norm& norm) {
    add(norm.weights);
    if (!norm.bias.empty()) add(norm.bias);
  }

  void add(const PackedMatrix& matrix) {
    add_text(matrix.format->name);
    add_text(to_string(matrix.layout));
    add(std::span(matrix.tiles, matrix.bytes()));
    if (matrix.channel_scales) add(*matrix.channel_scales);
    if (!matrix.rotation) return;
    const auto& [block, signs, source_heads] = *matrix.rotation;
    add_numbers(block);
    add(signs);
    add(std::as_bytes(std::span(source_heads)));
  }

  void add(const MappedTable& table) {
    add_text(table.format->name);
    add(table.rows);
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

  void add(const TensorTable& table) {
    const auto& [projections, norms, parameters, state, caches, slot_owners] = table;
    for (const Linear* linear : table.linears()) add(*linear);
    for (const Norm& norm : norms) add(norm);
    for (const Parameter& parameter : parameters) add(parameter);
    for (const auto& [heads, head_size, window, ranges, has_picture_mask] : state.caches) {
      add_numbers(heads, head_size, window, ranges.keys.value_or(0), ranges.values.value_or(0));
    }
    for (const size_t floats : state.slots) add_numbers(floats);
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
  fingerprint.add(model.stack().final_norm);
  hash = fingerprint.value();
  description = fmt::format("{} of {} layers, width {} and {} tokens, id {:016x}", spec.family, spec.layers.size(),
                            spec.width, spec.vocabulary, hash);
}

uint64_t weights_fingerprint(const Model& model) {
  // Context lengths and RoPE are hashed in cache_fingerprint. The KV cache does not depend on the output head,
  // and an embedder saves no state.
  const auto& [family, vocabulary, trained_context, default_context, width, ffn_width, heads, kv_heads, head_size,
               norm_epsilon, embedding_scale, attention_scale, residual_scale, logit_divisor, logit_cap, gate, experts,
               recurrence, attention_temperature, layer_input_width, is_bidirectional, has_layer_norms,
               norms_follow_addition, embedder, ropes, layer_specs, pictures] = model.spec();
  const auto& [count, used, expert_width, renormalizes, scores_by_sigmoid, weight_scale, shared_width] = experts;
  Fingerprint fingerprint;
  fingerprint.add_text(model.isa().name);
  fingerprint.add_numbers(width, ffn_width, heads, kv_heads, head_size, norm_epsilon, embedding_scale, attention_scale,
                          residual_scale, gate, used, renormalizes);
  // Sizes follow from the tensors. Settings that only some families have are hashed only where they are in use.
  for (const auto& [window, rope, has_experts, is_recurrent, shape, kv_source] : layer_specs) {
    fingerprint.add_numbers(window, rope ? *rope + 1 : 0);
    if (kv_source) fingerprint.add_numbers(*kv_source);
  }
  if (scores_by_sigmoid) fingerprint.add_numbers(weight_scale);
  if (recurrence.taps != 0) fingerprint.add_numbers(recurrence.key_heads, recurrence.tiles_heads);
  if (attention_temperature.growth != 0)
    fingerprint.add_numbers(attention_temperature.growth, attention_temperature.period);
  if (const auto& stage = model.stack().layer_embeddings) {
    std::visit([&](const auto& table) { fingerprint.add(table); }, stage->table);
    fingerprint.add(stage->projection);
    fingerprint.add(stage->norm);
  }
  fingerprint.add(model.stack().embedding);
  fingerprint.add(model.stack().table);
  return fingerprint.value();
}

uint64_t pictures_fingerprint(const Model& model, ThreadPool& pool) {
  const Tower& tower = model.tower(pool);
  Fingerprint fingerprint;
  fingerprint.add(tower.stack->table);
  fingerprint.add(tower.stack->final_norm);
  for (const auto& levels : tower.design.levels) fingerprint.add(std::as_bytes(std::span(levels)));
  fingerprint.add_numbers(tower.design.filter, tower.design.spec.norm_epsilon);
  for (const Projections& projections : tower.stack->table.projections)
    fingerprint.add(std::as_bytes(std::span(projections.clamps)));
  const ModelSpec& spec = model.spec();
  fingerprint.add_numbers(spec.pictures.rows_see_each_other, spec.pictures.stand_in);
  fingerprint.add(std::as_bytes(std::span(spec.ropes.front().axes)));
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

  // Hashing the KV cache of a few tokens catches any change in arithmetic or layout that is not listed above.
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
