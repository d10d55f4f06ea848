#include <array>
#include <string_view>

#include <nlohmann/json.hpp>

#include "model/blocks/attention.h"
#include "model/blocks/delta_net.h"
#include "model/blocks/experts.h"
#include "model/blocks/ffn.h"
#include "model/family.h"
#include "model/load/kv_heads_by_layer.h"
#include "model/load/recurrent_layers.h"

namespace lowbit::arch {
namespace {

constexpr FamilyKey kQwen35Keys[] = {
    kKvHeadsByLayer,
    {"attention.recurrent_layers", "recurrent_layers"},
    {"full_attention_interval", "full_attention_interval"},
    {"ssm.conv_kernel", "linear_conv_kernel_dim"},
    {"ssm.state_size", "linear_key_head_dim"},
    {"ssm.group_count", "linear_num_key_heads"},
    {"ssm.time_step_rank", "linear_num_value_heads"},
    {"ssm.inner_size", "linear_value_width"},
    {"ssm.v_head_reordered", "tiles_value_heads", true},
    // Ollama's files with experts have a 0 here, which counts as absent only in a family's own key.
    {"feed_forward_length", "intermediate_size"},
    {"expert_shared_feed_forward_length", "shared_expert_intermediate_size"},
    // These share RoPE's pairs among three axes of position, which are equal for text.
    {"rope.dimension_sections", "mrope_sections"},
    {"rope.mrope_section", "mrope_section"},
    {"rope.mrope_interleaved", "mrope_interleaved", true}};

/// How many of RoPE's pairs follow time, a picture's lines and its columns. The default is every published model's.
std::array<size_t, 3> mrope_sections(const Config& config) {
  const Config settings = config.section("rope_scaling").over(config.section("rope_parameters")).over(config);
  const auto stated = settings.by_layer(settings.has("mrope_sections") ? "mrope_sections" : "mrope_section", 3);
  return stated ? std::array{(*stated)[0], (*stated)[1], (*stated)[2]} : std::array<size_t, 3>{11, 11, 10};
}

/// The pairs take the three axes in turn. Once an axis has had its share, time takes its turns.
void interleave_axes(const Config& config, RopeSpec& rope) {
  const auto sections = mrope_sections(config);
  for (size_t pair = 0; pair < rope.rope.pairs(); ++pair)
    rope.axes.push_back(pair / 3 < sections[pair % 3] ? pair % 3 : 0);
}

void refine_qwen35(const Config& config, ModelSpec& spec) {
  interleave_axes(config, spec.ropes[0]);
  RecurrenceSpec& sizes = spec.recurrence;
  sizes = {.taps = config.size("linear_conv_kernel_dim"),
           .key_heads = config.size("linear_num_key_heads"),
           .value_heads = config.size("linear_num_value_heads"),
           .key_size = config.size("linear_key_head_dim"),
           .value_size = config.size("linear_value_head_dim"),
           .tiles_heads = config.from_gguf() && config.flag("tiles_value_heads").value_or(true)};
  if (config.from_gguf()) sizes.value_size = config.size("linear_value_width") / sizes.value_heads;
  if (spec.gate != Gate::silu) config.reject("hidden_act", "silu");

  const auto listed = config.by_layer("recurrent_layers", spec.layers.size());
  const size_t interval = config.size("full_attention_interval");
  mark_recurrent_layers(config, spec,
                        [&](size_t layer) { return listed ? (*listed)[layer] != 0 : (layer + 1) % interval != 0; });
}

void refine_qwen35_moe(const Config& config, ModelSpec& spec) {
  refine_qwen35(config, spec);
  spec.experts = read_experts(config, expert_count_key(config), "moe_intermediate_size");
  spec.experts.shared_width = config.size("shared_expert_intermediate_size");
  for (LayerSpec& layer : spec.layers) layer.has_experts = true;
}

void add_qwen35_settings(const Config& config, const ModelSpec& spec, Json& settings) {
  for (const char* key : {"linear_conv_kernel_dim", "linear_key_head_dim", "linear_num_key_heads",
                          "linear_num_value_heads", "full_attention_interval"}) {
    settings[key] = config.size(key);
  }
  settings["linear_value_width"] = spec.recurrence.value_heads * spec.recurrence.value_size;
  for (const LayerSpec& layer : spec.layers) settings["recurrent_layers"].push_back(layer.is_recurrent ? 1 : 0);
  if (settings.contains("nextn_layers")) settings["recurrent_layers"].push_back(0);
  const auto [time, lines, columns] = mrope_sections(config);
  settings["mrope_sections"] = {time, lines, columns, 0};
  if (spec.experts.count != 0) settings["shared_expert_intermediate_size"] = spec.experts.shared_width;
}

void add_qwen35_blocks(Binder& binder) {
  if (binder.layer().is_recurrent) {
    add_delta_net(binder);
  } else {
    add_attention(binder, {.query_norm = {"self_attn.q_norm", "attn_q_norm"},
                           .key_norm = {"self_attn.k_norm", "attn_k_norm"},
                           .has_gates = true});
  }
  constexpr TensorName kFfnNorm{"post_attention_layernorm", "post_attention_norm"};
  if (!binder.layer().has_experts) return add_ffn(binder, {.norm = kFfnNorm});
  ExpertTensors experts{.norm = kFfnNorm,
                        .shared_gate = {"mlp.shared_expert_gate.weight", "ffn_gate_inp_shexp.weight"}};
  experts.take_stacks(binder, "mlp.experts.gate_up_proj", "mlp.experts.down_proj");
  add_experts(binder, experts);
}

/// A model with experts has no dense FFN, and its size is not used.
constexpr std::string_view kQwen35Defaults =
    R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 32768, "head_dim": 256, "partial_rotary_factor": 0.25,
        "intermediate_size": 12288, "full_attention_interval": 4, "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128,
        "linear_value_head_dim": 128, "linear_num_key_heads": 16, "linear_num_value_heads": 32})";

}  // namespace

/// Qwen3.5, 3.6 and 3.8: gated DeltaNet, with gated attention in every fourth layer.
extern constexpr Family kQwen35{
    .name = "qwen35",
    .model_types = {"qwen3_5_text", "qwen3_5"},
    .classes = {"Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration"},
    .gguf_architectures = {"qwen35"},
    .defaults = kQwen35Defaults,
    .add_blocks = add_qwen35_blocks,
    .gguf_keys = kQwen35Keys,
    .has_partial_rope = true,
    .stores_norms_less_one = true,
    .may_have_prediction_layer = true,
    .refine = refine_qwen35,
    .add_gguf_settings = add_qwen35_settings,
};

extern constexpr Family kQwen35Moe{
    .name = "qwen35moe",
    .model_types = {"qwen3_5_moe_text", "qwen3_5_moe"},
    .classes = {"Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration"},
    .gguf_architectures = {"qwen35moe"},
    .defaults = kQwen35Defaults,
    .add_blocks = add_qwen35_blocks,
    .gguf_keys = kQwen35Keys,
    .has_partial_rope = true,
    .stores_norms_less_one = true,
    .may_have_prediction_layer = true,
    .refine = refine_qwen35_moe,
    .add_gguf_settings = add_qwen35_settings,
};

}  // namespace lowbit::arch
