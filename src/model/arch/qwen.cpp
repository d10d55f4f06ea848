#include "model/blocks/attention.h"
#include "model/blocks/experts.h"
#include "model/blocks/ffn.h"
#include "model/family.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

void add_qwen3_blocks(Binder& binder) {
  add_attention(binder,
                {.query_norm = {"self_attn.q_norm", "attn_q_norm"}, .key_norm = {"self_attn.k_norm", "attn_k_norm"}});
  if (!binder.layer().has_experts) return add_ffn(binder);
  ExpertTensors experts;
  experts.take_stacks(binder, "mlp.experts.gate_up_proj", "mlp.experts.down_proj");
  add_experts(binder, experts);
}

void refine_qwen3_moe(const Config& config, ModelSpec& spec) {
  spec.experts = read_experts(config, expert_count_key(config), "moe_intermediate_size");
  // llama.cpp always renormalizes.
  spec.experts.renormalizes = config.from_gguf() || config.flag("norm_topk_prob").value_or(false);
  const std::vector<float> dense = config.numbers("mlp_only_layers").value_or(std::vector<float>{});
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    spec.layers[layer].has_experts = (layer + 1) % config.size("decoder_sparse_step") == 0 &&
                                     std::ranges::count(dense, static_cast<float>(layer)) == 0;
  }
  if (config.flag("use_sliding_window").value_or(false)) apply_window_everywhere(config, spec);
}

}  // namespace

/// Qwen2 and Qwen2.5. Their biases need no word here: any projection takes one if the checkpoint has it.
extern constexpr Family kQwen2{
    .name = "qwen2",
    .model_types = {"qwen2"},
    .classes = {"Qwen2ForCausalLM"},
    .gguf_architectures = {"qwen2"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 32768, "sliding_window": 4096,
                    "max_window_layers": 28})",
    .gguf_scales_matrices = true,
    .refine = apply_window_if_switched_on,
};

extern constexpr Family kQwen3{
    .name = "qwen3",
    .model_types = {"qwen3"},
    .classes = {"Qwen3ForCausalLM"},
    .gguf_architectures = {"qwen3"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 32768, "head_dim": 128, "sliding_window": 4096,
                    "max_window_layers": 28})",
    .add_blocks = add_qwen3_blocks,
    .gguf_scales_matrices = true,
    .refine = apply_window_if_switched_on,
};

/// Qwen3-30B-A3B, Qwen3-Coder and the larger ones: Qwen3 with experts in place of its FFNs.
extern constexpr Family kQwen3Moe{
    .name = "qwen3moe",
    .model_types = {"qwen3_moe"},
    .classes = {"Qwen3MoeForCausalLM"},
    .gguf_architectures = {"qwen3moe"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 32768, "num_key_value_heads": 4,
                    "sliding_window": 4096, "intermediate_size": 6144, "moe_intermediate_size": 768,
                    "num_experts": 128, "num_experts_per_tok": 8, "decoder_sparse_step": 1})",
    .add_blocks = add_qwen3_blocks,
    .refine = refine_qwen3_moe,
};

}  // namespace lowbit::arch
