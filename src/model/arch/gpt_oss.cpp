#include <nlohmann/json.hpp>

#include "model/blocks/attention.h"
#include "model/blocks/experts.h"
#include "model/family.h"
#include "model/load/read_config.h"
#include "model/load/rope_scaling.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

void refine_gpt_oss(const Config& config, ModelSpec& spec) {
  spec.gate = Gate::clamped_swiglu;
  spec.experts = read_experts(config, expert_count_key(config),
                              config.has("first_gate_rows") ? "first_gate_rows" : "intermediate_size");
  for (LayerSpec& layer : spec.layers) layer.has_experts = true;
  apply_window(config, spec, [](size_t layer) { return layer % 2 == 0; });
  if (config.from_gguf()) {
    // The model was trained without rounding the ends of YaRN's ramp, which older files do not record.
    spec.ropes = {read_rope(config.over(parse_config(R"({"truncate": false})")), spec.head_size)};
  } else if (!config.has("rope_parameters") && !config.has("rope_scaling")) {
    config.reject("rope_parameters", "an object");
  }
}

void add_gpt_oss_settings(const Config& /*config*/, const ModelSpec& spec, Json& settings) {
  settings["moe_intermediate_size"] = spec.experts.width;
}

/// In a folder, the experts' names are those of GptOssExperts.
void add_gpt_oss_blocks(Binder& binder) {
  const bool is_ollamas = binder.has({.gguf = "attn_out"});
  add_attention(binder, {.output = {"self_attn.o_proj", is_ollamas ? "attn_out" : "attn_output"},
                         .sinks = {"self_attn.sinks", is_ollamas ? "attn_sinks" : "attn_sinks.weight"}});
  add_experts(binder, {.norm = {"post_attention_layernorm", is_ollamas ? "ffn_norm" : "post_attention_norm"},
                       .router = {{"mlp.router", "ffn_gate_inp"}},
                       .gate = {"mlp.experts.gate_proj", "ffn_gate_exps"},
                       .up = {"mlp.experts.up_proj", "ffn_up_exps"},
                       .down = {"mlp.experts.down_proj", "ffn_down_exps"}});
}

}  // namespace

/// OpenAI's gpt-oss: attention with sinks and a window in every other layer, and experts with biases.
extern constexpr Family kGptOss{
    .name = "gpt-oss",
    .model_types = {"gpt_oss"},
    .classes = {"GptOssForCausalLM"},
    .gguf_architectures = {"gpt-oss", "gptoss"},
    .defaults = R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 131072, "num_key_value_heads": 8, "head_dim": 64,
                    "sliding_window": 128, "rope_theta": 150000, "num_experts_per_tok": 4, "intermediate_size": 2880})",
    .add_blocks = add_gpt_oss_blocks,
    .gguf_rope_scaling = "yarn",
    .gguf_records_window = true,
    .refine = refine_gpt_oss,
    .add_gguf_settings = add_gpt_oss_settings,
};

}  // namespace lowbit::arch
