#include <algorithm>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/memory.h"
#include "model/blocks/attention.h"
#include "model/blocks/experts.h"
#include "model/blocks/ffn.h"
#include "model/blocks/short_conv.h"
#include "model/family.h"
#include "model/load/kv_heads_by_layer.h"
#include "model/load/recurrent_layers.h"

namespace lowbit::arch {
namespace {

constexpr FamilyKey kLfm2Keys[] = {kKvHeadsByLayer,
                                   {"shortconv.l_cache", "conv_L_cache"},
                                   {"leading_dense_block_count", "leading_dense_layers"},
                                   {"expert_gating_func", "expert_gating"},
                                   {"expert_weights_scale", "routed_scaling_factor"}};
/// GGUF's number for routing by sigmoids.
constexpr size_t kSigmoidGating = 2;

void refine_lfm2_layers(const Config& config, ModelSpec& spec) {
  spec.norm_epsilon = config.positive("norm_eps", spec.norm_epsilon);
  spec.recurrence.taps = config.size("conv_L_cache");
  const auto attending = config.numbers("full_attn_idxs");
  mark_recurrent_layers(config, spec, [&](size_t layer) {
    return attending && std::ranges::count(*attending, static_cast<float>(layer)) == 0;
  });
  if (!config.from_gguf()) return;
  for (LayerSpec& layer : spec.layers) layer.window = config.count("sliding_window").value_or(0);
}

void refine_lfm2(const Config& config, ModelSpec& spec) {
  refine_lfm2_layers(config, spec);
  // Some of Ollama's files state the width before its adjustment.
  spec.ffn_width = config.size(config.from_gguf() ? "first_gate_rows" : "block_ff_dim", spec.ffn_width);
  if (config.from_gguf() || !config.flag("block_auto_adjust_ff_dim").value_or(true)) return;
  const size_t two_thirds = 2 * spec.ffn_width / 3;
  const double multiplier = std::min(config.positive("block_ffn_dim_multiplier", 1), 64.0F);
  spec.ffn_width = round_up(std::max<size_t>(static_cast<size_t>(multiplier * static_cast<double>(two_thirds)), 1),
                            config.size("block_multiple_of", 256));
}

void refine_lfm2_moe(const Config& config, ModelSpec& spec) {
  refine_lfm2_layers(config, spec);
  if (config.count("expert_gating").value_or(kSigmoidGating) != kSigmoidGating)
    config.reject("expert_gating", "2, for sigmoids");
  spec.experts = read_experts(config, expert_count_key(config), "moe_intermediate_size");
  spec.experts.scores_by_sigmoid = true;
  spec.experts.renormalizes = config.flag("norm_topk_prob").value_or(true);
  spec.experts.weight_scale = config.positive("routed_scaling_factor", 1);
  const size_t dense = config.from_gguf() ? config.count("leading_dense_layers").value_or(0)
                                          : config.count("num_dense_layers").value_or(2);
  for (size_t layer = dense; layer < spec.layers.size(); ++layer) spec.layers[layer].has_experts = true;
}

void add_lfm2_settings(const Config& config, const ModelSpec& spec, Json& settings) {
  if (config.flag("conv_bias").value_or(false))
    config.reject("conv_bias", "convolutions without biases in order to write GGUF");
  add_kv_heads_by_layer(spec, settings);
  settings["conv_L_cache"] = spec.recurrence.taps;
  if (spec.experts.count == 0) return;
  settings["leading_dense_layers"] = std::ranges::count(spec.layers, false, &LayerSpec::has_experts);
  settings["expert_gating"] = kSigmoidGating;
}

void add_lfm2_blocks(Binder& binder) {
  constexpr TensorName kOperatorNorm{"operator_norm", "attn_norm"};
  constexpr TensorName kFfnNorm{"ffn_norm", "ffn_norm"};
  if (binder.layer().is_recurrent) {
    add_short_conv(binder, kOperatorNorm);
  } else {
    add_attention(binder, {.norm = kOperatorNorm,
                           .query_norm = {"self_attn.q_layernorm", "attn_q_norm"},
                           .key_norm = {"self_attn.k_layernorm", "attn_k_norm"},
                           .output = {"self_attn.out_proj", "attn_output"}});
  }
  if (!binder.layer().has_experts) {
    return add_ffn(binder, {.norm = kFfnNorm,
                            .gate = {"feed_forward.w1", "ffn_gate"},
                            .up = {"feed_forward.w3", "ffn_up"},
                            .down = {"feed_forward.w2", "ffn_down"}});
  }
  ExpertTensors experts{
      .norm = kFfnNorm,
      .router = {{"feed_forward.gate", "ffn_gate_inp"}, {"feed_forward.expert_bias", "exp_probs_b.bias"}},
      .gate = {"feed_forward.experts.{}.w1", "ffn_gate_exps"},
      .up = {"feed_forward.experts.{}.w3", "ffn_up_exps"},
      .down = {"feed_forward.experts.{}.w2", "ffn_down_exps"}};
  experts.take_stacks(binder, "feed_forward.experts.gate_up_proj", "feed_forward.experts.down_proj");
  add_experts(binder, experts);
}

constexpr std::string_view kLfm2Defaults =
    R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 128000, "rope_theta": 1e6, "intermediate_size": 12288,
        "conv_L_cache": 3, "tie_word_embeddings": true})";
/// Despite its name, it comes last. Ollama's files have Llama's name for it.
constexpr TensorName kLfm2FinalNorm{"model.embedding_norm", "token_embd_norm"};

}  // namespace

/// LFM2 and LFM2.5: short convolutions, with Qwen3's attention in a few layers.
extern constexpr Family kLfm2{
    .name = "lfm2",
    .model_types = {"lfm2"},
    .classes = {"Lfm2ForCausalLM", "Lfm2VlForConditionalGeneration"},
    .gguf_architectures = {"lfm2"},
    .defaults = kLfm2Defaults,
    .add_blocks = add_lfm2_blocks,
    .final_norm = kLfm2FinalNorm,
    .gguf_keys = kLfm2Keys,
    .refine = refine_lfm2,
    .add_gguf_settings = add_lfm2_settings,
};

extern constexpr Family kLfm2Moe{
    .name = "lfm2moe",
    .model_types = {"lfm2_moe"},
    .classes = {"Lfm2MoeForCausalLM"},
    .gguf_architectures = {"lfm2moe"},
    .defaults = kLfm2Defaults,
    .add_blocks = add_lfm2_blocks,
    .final_norm = kLfm2FinalNorm,
    .gguf_keys = kLfm2Keys,
    .refine = refine_lfm2_moe,
    .add_gguf_settings = add_lfm2_settings,
};

}  // namespace lowbit::arch
