#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "model/blocks/attention.h"
#include "model/blocks/experts.h"
#include "model/blocks/ffn.h"
#include "model/blocks/ffn_and_experts.h"
#include "model/blocks/layer_input.h"
#include "model/family.h"
#include "model/load/kv_heads_by_layer.h"
#include "model/load/read_spec.h"
#include "model/load/rope_scaling.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

/// In GGUF, the common keys for the size of a head are those of the global layers.
constexpr FamilyKey kGemma4Keys[] = {kKvHeadsByLayer,
                                     {"feed_forward_length", "ffn_widths"},
                                     {"attention.key_length_swa", "local_head_dim"},
                                     {"attention.value_length_swa", "local_value_dim"},
                                     {"rope.dimension_count_swa", "local_rotary_dim"},
                                     {"attention.shared_kv_layers", "num_kv_shared_layers"},
                                     {"embedding_length_per_layer_input", "layer_input_width"}};

/// Newer folders describe a global layer under its number, which may have leading zeros.
LayerShape global_shape_in_folder(const Config& config, size_t layer, size_t layers) {
  if (!config.has("per_layer_config")) {
    const bool has_own_heads = config.flag("attention_k_eq_v").value_or(false);
    return {0, has_own_heads ? config.count("num_global_key_value_heads").value_or(0) : 0,
            config.size("global_head_dim", 512)};
  }
  const Config all = config.section("per_layer_config");
  const std::string padded = fmt::format("{:0{}}", layer, std::to_string(layers - 1).size());
  const Config own = all.section(all.has(padded) ? padded : std::to_string(layer));
  return {0, own.count("num_key_value_heads").value_or(0), own.size("head_dim", config.size("head_dim"))};
}

void read_shapes(const Config& config, ModelSpec& spec) {
  const size_t count = spec.layers.size();
  const size_t local_size = config.from_gguf() ? config.size("local_head_dim") : spec.head_size;
  const auto kv_heads = config.by_layer(kKvHeadsByLayer.config, count).value_or(std::vector<size_t>(count));
  const auto ffn_widths = config.by_layer("ffn_widths", count).value_or(std::vector<size_t>(count));
  if (ffn_widths.front() != 0) spec.ffn_width = ffn_widths.front();
  if (kv_heads.front() != 0) spec.kv_heads = kv_heads.front();
  for (size_t index = 0; index < count; ++index) {
    LayerSpec& layer = spec.layers[index];
    layer.shape = {ffn_widths[index], kv_heads[index], layer.window != 0 ? local_size : spec.head_size};
    if (layer.window == 0 && !config.from_gguf()) layer.shape = global_shape_in_folder(config, index, count);
    check_head_size(config, layer.shape.head_size);
    if (layer.window == 0 && !config.from_gguf()) spec.head_size = layer.shape.head_size;
  }

  check_head_size(config, local_size);
  if (!config.from_gguf() && !config.has("rope_parameters")) config.reject("rope_parameters", "an object");
  const Config local = config.only("local_rotary_dim", "rotary_dim").over(config);
  spec.ropes = {read_rope(config, spec.head_size), read_rope(local, local_size, "sliding_attention")};
  for (LayerSpec& layer : spec.layers) {
    layer.rope = layer.window != 0 ? 1 : 0;
    if (layer.window == 0 && layer.shape.head_size != spec.head_size)
      config.reject("per_layer_config", "global layers of one head size");
  }
}

/// Each of the last layers reads the cache of the last earlier layer of its kind.
void share_caches(const Config& config, ModelSpec& spec) {
  const size_t shared = std::min(config.count("num_kv_shared_layers").value_or(0), spec.layers.size());
  const size_t owners = spec.layers.size() - shared;
  for (LayerSpec& layer : std::span(spec.layers).last(shared)) {
    for (size_t owner = 0; owner < owners; ++owner) {
      if (spec.layers[owner].window == layer.window) layer.kv_source = owner;
    }
    if (!layer.kv_source) config.reject("num_kv_shared_layers", "an unshared layer of each kind");
    layer.shape.kv_heads = spec.layers[*layer.kv_source].shape.kv_heads;
    if (config.flag("use_double_wide_mlp").value_or(false)) layer.shape.ffn_width = 2 * spec.ffn_width;
  }
}

void refine_gemma4(const Config& config, ModelSpec& spec) {
  spec.embedding_scale = std::sqrt(static_cast<float>(spec.width));
  spec.attention_scale = 1;
  if (config.number("final_logit_softcapping").value_or(0) != 0)
    spec.logit_cap = config.positive("final_logit_softcapping");
  const bool is_unified = config.says("model_type", "gemma4_unified_text");
  spec.layer_input_width = config.from_gguf()
                               ? config.count("layer_input_width").value_or(0)
                               : config.count("hidden_size_per_layer_input").value_or(is_unified ? 0 : 256);

  // GGUF has no key for it. Of the published models, those without per-layer embeddings have it.
  spec.pictures.rows_see_each_other =
      config.from_gguf() ? spec.layer_input_width == 0 : config.says("use_bidirectional_attention", "vision");
  if (config.number("pad_token_id").value_or(0) > 0)
    spec.pictures.stand_in = static_cast<Token>(config.size("pad_token_id"));

  apply_window(config, spec, [](size_t layer) { return (layer + 1) % 6 != 0; });
  // transformers makes the last layer global, whatever the config says.
  if (!config.from_gguf()) spec.layers.back().window = 0;
  read_shapes(config, spec);
  share_caches(config, spec);

  if (config.from_gguf() ? config.count("num_local_experts").value_or(0) == 0
                         : !config.flag("enable_moe_block").value_or(false))
    return;
  spec.experts =
      read_experts(config, expert_count_key(config),
                   config.has("moe_intermediate_size") ? "moe_intermediate_size" : "expert_intermediate_size",
                   config.from_gguf() ? "num_experts_per_tok" : "top_k_experts");
  for (LayerSpec& layer : spec.layers) layer.has_experts = true;
}

void add_gemma4_settings(const Config& /*config*/, const ModelSpec& spec, Json& settings) {
  add_kv_heads_by_layer(spec, settings);
  settings.erase("intermediate_size");
  for (const LayerSpec& layer : spec.layers) {
    settings["ffn_widths"].push_back(layer.shape.ffn_width);
    settings["layer_types"].push_back(layer.window != 0 ? "sliding_attention" : "full_attention");
  }
  for (const char* key : {"local_head_dim", "local_value_dim", "local_rotary_dim"})
    settings[key] = 2 * spec.ropes[1].rope.pairs();
  settings["num_kv_shared_layers"] =
      std::ranges::count_if(spec.layers, [](const LayerSpec& layer) { return layer.kv_source.has_value(); });
  settings["layer_input_width"] = spec.layer_input_width;
  if (spec.experts.count != 0) settings["moe_intermediate_size"] = spec.experts.width;
}

void add_gemma4_blocks(Binder& binder) {
  const bool has_values =
      binder.layer().window != 0 || binder.has(AttentionTensors().value) || binder.has(kQueryKeyValueStack);
  add_attention(binder, {.query_norm = {"self_attn.q_norm", "attn_q_norm"},
                         .key_norm = {"self_attn.k_norm", "attn_k_norm"},
                         .post_norm = {"post_attention_layernorm", "post_attention_norm"},
                         .normalizes_values = true,
                         .takes_keys_as_values = !has_values});
  const FfnTensors ffn{.norm = {"pre_feedforward_layernorm", "ffn_norm"},
                       .post_norm = {"post_feedforward_layernorm", "post_ffw_norm"}};
  binder.layer().has_experts ? add_ffn_and_experts(binder, ffn) : add_ffn(binder, ffn);
  if (binder.spec().layer_input_width != 0) add_layer_input(binder);
  constexpr TensorName kLayerScalar{"layer_scalar", "layer_output_scale.weight"};
  if (binder.has_parameter(kLayerScalar)) binder.scale_residual(binder.parameter({kLayerScalar, {1}}).front());
}

}  // namespace

/// Gemma 3's layer with normalized values, wider heads in the global layers, and a factor on each layer's output. The
/// small models share KV caches and have an embedding for each layer, and one model has experts beside its FFNs.
extern constexpr Family kGemma4{
    .name = "gemma4",
    .model_types = {"gemma4_text", "gemma4_unified_text"},
    .classes = {"Gemma4ForCausalLM", "Gemma4UnifiedForCausalLM"},
    .gguf_architectures = {"gemma4"},
    .defaults = R"({"intermediate_size": 9216, "num_key_value_heads": 4, "head_dim": 256, "rms_norm_eps": 1e-6,
                    "hidden_activation": "gelu_pytorch_tanh", "max_position_embeddings": 131072, "sliding_window": 512,
                    "tie_word_embeddings": true})",
    .add_blocks = add_gemma4_blocks,
    .gguf_keys = kGemma4Keys,
    .gguf_records_window = true,
    .refine = refine_gemma4,
    .add_gguf_settings = add_gemma4_settings,
};

}  // namespace lowbit::arch
