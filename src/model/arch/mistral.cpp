#include "model/family.h"
#include "model/load/windows.h"

namespace lowbit::arch {

/// Its GGUF files say "llama", and as a rule do not record the window.
extern constexpr Family kMistral{
    .name = "mistral",
    .model_types = {"mistral"},
    .classes = {"MistralForCausalLM"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 131072, "num_key_value_heads": 8,
                    "sliding_window": 4096})",
    .refine = apply_window_everywhere,
};

}  // namespace lowbit::arch
