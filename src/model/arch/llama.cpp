#include "model/family.h"

namespace lowbit::arch {

/// Llama 2, 3 and 3.2, SmolLM2, and whatever else is converted to GGUF as "llama".
extern constexpr Family kLlama{
    .name = "llama",
    .model_types = {"llama"},
    .classes = {"LlamaForCausalLM"},
    .gguf_architecture = "llama",
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048})",
    .gguf_interleaves_heads = true,
};

}  // namespace lowbit::arch
