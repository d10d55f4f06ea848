#include "model/family.h"
#include "model/load/windows.h"

namespace lowbit::arch {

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
    .layer = {.query_norm = {"self_attn.q_norm", "attn_q_norm"}, .key_norm = {"self_attn.k_norm", "attn_k_norm"}},
    .gguf_scales_matrices = true,
    .refine = apply_window_if_switched_on,
};

}  // namespace lowbit::arch
