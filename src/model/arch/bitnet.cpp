#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/family.h"

namespace lowbit::arch {
namespace {

void add_bitnet_blocks(Binder& binder) {
  add_attention(binder, {.output_norm = {"self_attn.attn_sub_norm", "attn_sub_norm"}});
  add_ffn(binder, {.down_norm = {"mlp.ffn_sub_norm", "ffn_sub_norm"}});
}

void add_early_bitnet_blocks(Binder& binder) {
  add_attention(binder, {.output_norm = {"self_attn.inner_attn_ln", "attn_sub_norm"}});
  add_ffn(binder, {.down_norm = {"mlp.ffn_layernorm", "ffn_sub_norm"}});
}

}  // namespace

/// BitNet b1.58 2B-4T: Llama with a squared ReLU, and a norm before each projection that writes to the residual.
/// Its GGUF files do not record the activation.
extern constexpr Family kBitNet{
    .name = "bitnet-b1.58",
    .model_types = {"bitnet"},
    .classes = {"BitNetForCausalLM"},
    .gguf_architectures = {"bitnet-b1.58", "bitnet-25"},
    .defaults = R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 2048, "num_key_value_heads": 5,
                    "rope_theta": 5e5, "hidden_act": "relu2"})",
    .add_blocks = add_bitnet_blocks,
};

/// The earlier models by 1bitLLM, with SiLU. Their folders hold float weights and do not say that these are rounded.
extern constexpr Family kEarlyBitNet{
    .name = "bitnet",
    .model_types = {"llama"},
    .classes = {"BitnetForCausalLM"},
    .gguf_architectures = {"bitnet"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048, "tie_word_embeddings": true,
                    "quantization_config": {"quant_method": "bitnet", "linear_class": "autobitlinear",
                                            "quantization_mode": "online"}})",
    .add_blocks = add_early_bitnet_blocks,
};

}  // namespace lowbit::arch
