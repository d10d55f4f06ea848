#include "model/load/read_spec.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/names.h"
#include "io/printable.h"
#include "model/load/embedder_files.h"
#include "model/load/read_config.h"
#include "model/load/rope_scaling.h"

namespace lowbit {
namespace {

/// Well above any real model. They bound what is allocated before the tensors' shapes confirm the settings.
constexpr size_t kMostLayers = 1024;
constexpr size_t kLargestHead = 4096;
/// Past this a position is not exact in f32.
constexpr size_t kLongestContext = size_t{1} << 24;

void refuse_what_we_lack(const Config& config) {
  if (const auto key = config.text("unknown_setting")) {
    fail("{} has the setting '{}', which changes the answer and which lowbit does not know; use another file",
         config.origin(), printable(*key));
  }
  if (config.number("attn_logit_softcapping").value_or(0) != 0) {
    config.reject("attn_logit_softcapping", "a model without soft caps");
  }
}

/// The setting by which a decoder sees later tokens too, or null.
const char* bidirectional_setting(const Config& config) {
  if (!config.flag("is_causal").value_or(true)) return "is_causal";
  // Gemma 4 may have it for the tokens of pictures alone.
  constexpr const char* kKey = "use_bidirectional_attention";
  return !config.says(kKey, "vision") && config.flag(kKey).value_or(false) ? kKey : nullptr;
}

Gate read_gate(const Config& config, const Family& family) {
  struct Named {
    std::string_view name;
    Gate gate;
  };
  static constexpr Named kGates[] = {{"silu", Gate::silu},          {"gelu", Gate::gelu},
                                     {"swish", Gate::silu},         {"gelu_pytorch_tanh", Gate::gelu_tanh},
                                     {"gelu_new", Gate::gelu_tanh}, {"gelu_fast", Gate::gelu_tanh},
                                     {"relu2", Gate::squared_relu}};
  const char* key = parse_config(family.defaults).has("hidden_activation") ? "hidden_activation" : "hidden_act";
  const auto* found = std::ranges::find(kGates, config.text(key).value_or("silu"), &Named::name);
  if (found == std::end(kGates)) config.reject(key, "one of " + list_names(kGates, &Named::name));
  return found->gate;
}

void complete_shape(const Config& config, const ModelSpec& spec, LayerShape& shape) {
  if (shape.ffn_width == 0) shape.ffn_width = spec.ffn_width;
  if (shape.kv_heads == 0) shape.kv_heads = spec.kv_heads;
  if (shape.head_size == 0) shape.head_size = spec.head_size;
  if (spec.heads % shape.kv_heads != 0) config.reject("num_key_value_heads", "a divisor of the attention heads");
}

}  // namespace

void check_head_size(const Config& config, size_t head_size) {
  if (head_size > kLargestHead) {
    fail("{} has heads larger than the limit of {}; download or convert the model again", config.origin(),
         kLargestHead);
  }
}

size_t nextn_layers(const Config& config) {
  return config.from_gguf() ? config.count("nextn_layers").value_or(0) : 0;
}

bool is_ternary_folder(const Config& config) {
  return !config.from_gguf() && config.has("quantization_config") &&
         !config.section("quantization_config").says("quant_method", "mxfp4");
}

ModelSettings read_settings(const Checkpoint& checkpoint) {
  const Config stated = read_config(checkpoint);
  const Family& family = find_family(stated);
  Config config = stated;
  for (const auto& [older, usual] : family.older_keys) config = config.over(stated.only(older, usual));
  config = config.over(parse_config(family.defaults));
  ModelSpec spec = read_spec(config, family);
  spec.embedder = read_embedder(checkpoint, config, family);
  const bool has_recurrence = std::ranges::any_of(spec.layers, &LayerSpec::is_recurrent);
  if (const char* key = bidirectional_setting(config); key != nullptr && (!spec.pools() || has_recurrence))
    config.reject(key, "a causal model, or an embedder's files");
  return {family, config, std::move(spec)};
}

ModelSpec read_spec(const Config& config, const Family& family) {
  refuse_what_we_lack(config);

  ModelSpec spec;
  spec.family = family.name;
  spec.width = config.size("hidden_size");
  spec.ffn_width = config.size("intermediate_size");
  spec.heads = config.size("num_attention_heads");
  spec.kv_heads = config.size("num_key_value_heads", spec.heads);
  spec.head_size = config.size("head_dim", spec.width / spec.heads);
  check_head_size(config, spec.head_size);
  const size_t layers = config.size("num_hidden_layers");
  if (layers > kMostLayers) config.reject("num_hidden_layers", fmt::format("at most {}", kMostLayers));
  if (nextn_layers(config) >= layers) config.reject("nextn_layers", "fewer than all the layers");
  spec.layers.resize(layers - nextn_layers(config));

  const bool is_encoder = family.bind_encoder_inputs != nullptr;
  spec.has_layer_norms = spec.norms_follow_addition = is_encoder;
  spec.is_bidirectional = is_encoder || bidirectional_setting(config) != nullptr;
  spec.norm_epsilon = config.positive(is_encoder ? "layer_norm_eps" : "rms_norm_eps");
  spec.attention_scale = 1 / std::sqrt(static_cast<float>(spec.head_size));
  if (config.from_gguf()) spec.attention_scale = config.positive("attention_multiplier", spec.attention_scale);
  spec.gate = read_gate(config, family);
  spec.ropes = {read_rope(config, spec.head_size)};

  spec.trained_context = std::min(config.size("max_position_embeddings"), kLongestContext);
  spec.default_context = spec.trained_context;
  if (spec.ropes[0].long_rope) {
    spec.default_context = std::min(spec.default_context, spec.ropes[0].longest_short_context);
  }

  if (family.refine != nullptr) family.refine(config, spec);
  for (LayerSpec& layer : spec.layers) complete_shape(config, spec, layer.shape);
  // Only some families support experts or logit soft-capping.
  if (config.count("num_local_experts").value_or(0) > 0 && spec.experts.count == 0) {
    config.reject("num_local_experts", "a model without experts");
  }
  if (config.number("final_logit_softcapping").value_or(0) != spec.logit_cap) {
    config.reject("final_logit_softcapping", "a model without soft caps");
  }
  return spec;
}

}  // namespace lowbit
