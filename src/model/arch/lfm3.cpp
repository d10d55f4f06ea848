#include <algorithm>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/blocks/short_conv.h"
#include "model/family.h"
#include "model/load/kv_heads_by_layer.h"
#include "model/load/recurrent_layers.h"
#include "model/load/rope_scaling.h"

namespace lowbit::arch {
namespace {

/// GGUF's flag for each layer that has a window. It is false for a convolution too, so it cannot be "layer_types".
constexpr FamilyKey kLfm3LocalLayers{"attention.sliding_window_pattern", "local_layers"};
constexpr FamilyKey kLfm3Keys[] = {kKvHeadsByLayer, kLfm3LocalLayers, {"shortconv.l_cache", "conv_L_cache"}};

/// Without "layer_types", attention is in layers 2, 4, 6 and so on, and every second of those has a window.
std::vector<std::string> lfm3_layer_types(const Config& config, size_t layers) {
  if (const auto listed = config.texts("layer_types")) return *listed;
  std::vector<std::string> types(layers, "conv");
  for (size_t layer = 2; layer < layers; layer += 2)
    types[layer] = layer % 4 == 0 ? "sliding_attention" : "full_attention";
  return types;
}

/// Marks the convolutions, and returns a flag for each layer that has a window.
std::vector<size_t> read_lfm3_layers(const Config& config, ModelSpec& spec) {
  const auto never = [](size_t) { return false; };
  if (config.from_gguf()) {
    mark_recurrent_layers(config, spec, never);
    const auto is_local = config.by_layer(kLfm3LocalLayers.config, spec.layers.size());
    if (!is_local || !config.numbers(kLfm3LocalLayers.config)) config.reject(kLfm3LocalLayers.config, "a list");
    return *is_local;
  }
  std::vector<std::string> types = lfm3_layer_types(config, spec.layers.size());
  std::vector<size_t> is_local;
  for (std::string& type : types) {
    is_local.push_back(type == "sliding_attention" ? 1 : 0);
    if (is_local.back() != 0) type = "full_attention";
  }
  mark_recurrent_layers(Config({{"layer_types", types}}, config.origin()).over(config), spec, never);
  return is_local;
}

void refine_lfm3(const Config& config, ModelSpec& spec) {
  spec.norm_epsilon = config.positive("norm_eps", spec.norm_epsilon);
  spec.recurrence.taps = config.size("conv_L_cache");
  if (!config.from_gguf() && !config.has("rope_parameters")) config.reject("rope_parameters", "an object");
  spec.ropes.push_back(read_rope(config, spec.head_size, "sliding_attention"));
  const std::vector<size_t> is_local = read_lfm3_layers(config, spec);
  for (size_t index = 0; index < spec.layers.size(); ++index) {
    LayerSpec& layer = spec.layers[index];
    if (layer.is_recurrent || is_local[index] == 0) continue;
    layer.window = config.size("sliding_window");
    layer.rope = 1;
  }
}

void add_lfm3_settings(const Config& config, const ModelSpec& spec, Json& settings) {
  // llama.cpp loads no other kind of LFM3.
  for (const char* key : {"conv_bias", "attention_bias"}) {
    if (config.flag(key).value_or(false)) config.reject(key, "a model without biases in order to write GGUF");
  }
  if (config.flag("use_attention_gate") == false) config.reject("use_attention_gate", "gates in order to write GGUF");
  if (settings["sliding_window"] == 0) config.reject("layer_types", "a layer with a window in order to write GGUF");
  // llama.cpp requires this tensor, even where no frequency is divided.
  settings["rope_scaling"].emplace("rope_freqs", std::vector<float>(spec.ropes[0].rope.pairs(), 1));

  add_kv_heads_by_layer(spec, settings);
  for (const LayerSpec& layer : spec.layers) settings[kLfm3LocalLayers.config].push_back(layer.window != 0 ? 1 : 0);
  settings["conv_L_cache"] = spec.recurrence.taps;
}

void add_lfm3_blocks(Binder& binder) {
  constexpr TensorName kOperatorNorm{"operator_norm", "attn_norm"};
  constexpr TensorName kPostOperatorNorm{"post_operator_norm", "post_attention_norm"};
  constexpr TensorName kPostFfnNorm{"post_ffn_norm", "post_ffw_norm"};
  const Config& config = binder.config();
  const bool has_post_norms =
      config.from_gguf() ? binder.has(kPostOperatorNorm) : config.flag("use_sandwich_norm").value_or(true);
  const TensorName post_norm = has_post_norms ? kPostOperatorNorm : TensorName();

  if (binder.layer().is_recurrent) {
    add_short_conv(binder, kOperatorNorm, post_norm);
  } else {
    // Published folders have "gate_proj", which transformers renames as it loads them.
    const TensorName gates{binder.has({"self_attn.g_proj"}) ? "self_attn.g_proj" : "self_attn.gate_proj", "attn_gate"};
    add_attention(binder, {.norm = kOperatorNorm,
                           .query_norm = {"self_attn.q_norm", "attn_q_norm"},
                           .key_norm = {"self_attn.k_norm", "attn_k_norm"},
                           .post_norm = post_norm,
                           .head_gates = config.flag("use_attention_gate").value_or(true) ? gates : TensorName()});
  }
  add_ffn(binder, {.norm = {"ffn_norm", "ffn_norm"},
                   .gate = {"feed_forward.w1", "ffn_gate"},
                   .up = {"feed_forward.w3", "ffn_up"},
                   .down = {"feed_forward.w2", "ffn_down"},
                   .post_norm = has_post_norms ? kPostFfnNorm : TensorName()});
}

}  // namespace

/// LFM2's convolutions, with a norm after each block and a gate on each attention head. Attention is global or in a
/// window, with a RoPE for each.
extern constexpr Family kLfm3{
    .name = "lfm3",
    .model_types = {"lfm3"},
    .classes = {"Lfm3ForCausalLM", "Lfm3VlForConditionalGeneration"},
    .gguf_architectures = {"lfm3"},
    .defaults = R"({"intermediate_size": 7680, "num_key_value_heads": 4, "head_dim": 128, "rms_norm_eps": 1e-5,
                    "max_position_embeddings": 128000, "rope_theta": 1e6, "rope_local_base_freq": 1e6,
                    "sliding_window": 256, "conv_L_cache": 7, "tie_word_embeddings": true})",
    .add_blocks = add_lfm3_blocks,
    .final_norm = {"model.embedding_norm", "output_norm"},
    .gguf_keys = kLfm3Keys,
    .gguf_records_window = true,
    .refine = refine_lfm3,
    .add_gguf_settings = add_lfm3_settings,
};

}  // namespace lowbit::arch
