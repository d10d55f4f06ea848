#include "model/blocks/attention.h"
#include "model/blocks/experts.h"
#include "model/blocks/ffn.h"
#include "model/family.h"

namespace lowbit::arch {
namespace {

constexpr FamilyKey kGraniteKeys[] = {{"attention.scale", "attention_multiplier"},
                                      {"embedding_scale", "embedding_multiplier"},
                                      {"residual_scale", "residual_multiplier"},
                                      {"logit_scale", "logits_scaling"}};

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
  for (LayerSpec& layer : spec.layers) layer.has_experts = true;
}

/// Each expert's gate rows come before its up rows. The second names are those of transformers 5.
void add_granite_moe_blocks(Binder& binder) {
  add_attention(binder);
  const bool is_as_published = !binder.has({"block_sparse_moe.router"});
  ExpertTensors experts;
  experts.router.hugging_face = is_as_published ? "block_sparse_moe.router.layer" : "block_sparse_moe.router";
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
    .gguf_keys = kGraniteKeys,
    .gguf_interleaves_heads = true,
    .refine = refine_granite,
};

extern constexpr Family kGraniteMoe{
    .name = "granitemoe",
    .model_types = {"granitemoe"},
    .classes = {"GraniteMoeForCausalLM"},
    .gguf_architectures = {"granitemoe"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048, "num_local_experts": 8,
                    "num_experts_per_tok": 2})",
    .add_blocks = add_granite_moe_blocks,
    .gguf_keys = kGraniteKeys,
    .gguf_interleaves_heads = true,
    .refine = refine_granite_moe,
};

}  // namespace lowbit::arch
