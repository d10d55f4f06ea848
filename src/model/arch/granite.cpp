#include <nlohmann/json.hpp>

#include "model/blocks/attention.h"
#include "model/blocks/experts.h"
#include "model/blocks/ffn.h"
#include "model/blocks/mamba.h"
#include "model/family.h"
#include "model/load/kv_heads_by_layer.h"
#include "model/load/recurrent_layers.h"

namespace lowbit::arch {
namespace {

constexpr FamilyKey kGraniteKeys[] = {{"attention.scale", "attention_multiplier"},
                                      {"embedding_scale", "embedding_multiplier"},
                                      {"residual_scale", "residual_multiplier"},
                                      {"logit_scale", "logits_scaling"},
                                      {"expert_shared_feed_forward_length", "shared_intermediate_size"},
                                      kKvHeadsByLayer,
                                      {"rope.scaling.finetuned", "has_rope", true},
                                      {"ssm.conv_kernel", "mamba_d_conv"},
                                      {"ssm.state_size", "mamba_d_state"},
                                      {"ssm.group_count", "mamba_n_groups"},
                                      {"ssm.time_step_rank", "mamba_n_heads"},
                                      {"ssm.inner_size", "mamba_inner_size"}};
/// The rest belong to Granite 4's Mamba layers.
constexpr std::span<const FamilyKey> kGranite3Keys = std::span(kGraniteKeys).first(5);

void refine_granite(const Config& config, ModelSpec& spec) {
  // Without the key, llama.cpp takes the usual scale and transformers takes 1.
  if (!config.from_gguf()) spec.attention_scale = config.positive("attention_multiplier", 1);
  spec.embedding_scale = config.positive("embedding_multiplier", 1);
  spec.residual_scale = config.positive("residual_multiplier", 1);
  spec.logit_divisor = config.positive("logits_scaling", 1);
}

void refine_granite_moe(const Config& config, ModelSpec& spec) {
  refine_granite(config, spec);
  spec.experts = read_experts(config, "num_local_experts", "intermediate_size");
  spec.experts.shared_width = config.count("shared_intermediate_size").value_or(0);
  for (LayerSpec& layer : spec.layers) layer.has_experts = true;
}

void refine_granite_hybrid(const Config& config, ModelSpec& spec) {
  if (config.count("num_local_experts").value_or(0) != 0) {
    refine_granite_moe(config, spec);
  } else {
    refine_granite(config, spec);
    spec.ffn_width = config.size("shared_intermediate_size", spec.ffn_width);
  }
  if (config.size("mamba_n_groups") != 1) config.reject("mamba_n_groups", "1");
  if (spec.gate != Gate::silu) config.reject("hidden_act", "silu");
  const size_t heads = config.size("mamba_n_heads");
  const size_t inner = config.size("mamba_inner_size", config.size("mamba_expand") * spec.width);
  spec.recurrence = {config.size("mamba_d_conv"), 1, heads, config.size("mamba_d_state"), inner / heads};
  mark_recurrent_layers(config, spec, [&](size_t) { return !config.from_gguf(); });

  if (config.from_gguf() ? config.flag("has_rope").value_or(true) : config.says("position_embedding_type", "rope"))
    return;
  for (LayerSpec& layer : spec.layers) layer.rope.reset();
}

void add_granite_settings(const Config& /*config*/, const ModelSpec& spec, Json& settings) {
  settings["attention_multiplier"] = spec.attention_scale;
  settings["embedding_multiplier"] = spec.embedding_scale;
  settings["residual_multiplier"] = spec.residual_scale;
  settings["logits_scaling"] = spec.logit_divisor;
  if (spec.experts.shared_width != 0) settings["shared_intermediate_size"] = spec.experts.shared_width;
}

void add_granite_hybrid_settings(const Config& config, const ModelSpec& spec, Json& settings) {
  add_granite_settings(config, spec, settings);
  add_kv_heads_by_layer(spec, settings);
  settings["has_rope"] = spec.layers.front().rope.has_value();
  for (const char* key : {"mamba_d_conv", "mamba_d_state", "mamba_n_groups", "mamba_n_heads"})
    settings[key] = config.size(key);
  settings["mamba_inner_size"] = spec.recurrence.value_heads * spec.recurrence.value_size;
}

/// A folder has an FFN's gate rows and then its up rows in one tensor.
FfnTensors with_shared_mlp(FfnTensors tensors) {
  tensors.gate.hugging_face = tensors.up.hugging_face = "shared_mlp.input_linear";
  tensors.down.hugging_face = "shared_mlp.output_linear";
  return tensors;
}

void add_granite_moe_blocks(Binder& binder) {
  binder.layer().is_recurrent ? add_mamba(binder) : add_attention(binder);
  if (!binder.layer().has_experts) return add_ffn(binder, with_shared_mlp({}));
  // The second names are those of transformers 5.
  const bool is_as_published = !binder.has({"block_sparse_moe.router"});
  ExpertTensors experts;
  experts.shared = with_shared_mlp(experts.shared);
  experts.router.matrix.hugging_face = is_as_published ? "block_sparse_moe.router.layer" : "block_sparse_moe.router";
  experts.gate.hugging_face = experts.up.hugging_face =
      is_as_published ? "block_sparse_moe.input_linear" : "block_sparse_moe.experts.gate_up_proj";
  experts.down.hugging_face = is_as_published ? "block_sparse_moe.output_linear" : "block_sparse_moe.experts.down_proj";
  add_experts(binder, experts);
}

}  // namespace

/// Granite 3: Llama with factors on its embeddings, attention scores, residual branches and logits.
extern constexpr Family kGranite{
    .name = "granite",
    .model_types = {"granite"},
    .classes = {"GraniteForCausalLM"},
    .gguf_architectures = {"granite"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048})",
    .gguf_keys = kGranite3Keys,
    .gguf_interleaves_heads = true,
    .refine = refine_granite,
    .add_gguf_settings = add_granite_settings,
};

extern constexpr Family kGraniteMoe{
    .name = "granitemoe",
    .model_types = {"granitemoe"},
    .classes = {"GraniteMoeForCausalLM"},
    .gguf_architectures = {"granitemoe"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048, "num_local_experts": 8,
                    "num_experts_per_tok": 2})",
    .add_blocks = add_granite_moe_blocks,
    .gguf_keys = kGranite3Keys,
    .gguf_interleaves_heads = true,
    .refine = refine_granite_moe,
    .add_gguf_settings = add_granite_settings,
};

/// Granite 4: Mamba-2 in most layers or in none, and a shared expert, which may be the only one.
extern constexpr Family kGraniteHybrid{
    .name = "granitehybrid",
    .model_types = {"granitemoehybrid"},
    .classes = {"GraniteMoeHybridForCausalLM"},
    .gguf_architectures = {"granitehybrid"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048, "mamba_n_heads": 128, "mamba_n_groups": 1,
                    "mamba_d_state": 256, "mamba_d_conv": 4, "mamba_expand": 2})",
    .add_blocks = add_granite_moe_blocks,
    .gguf_keys = kGraniteKeys,
    .gguf_interleaves_heads = true,
    .refine = refine_granite_hybrid,
    .add_gguf_settings = add_granite_hybrid_settings,
};

}  // namespace lowbit::arch
