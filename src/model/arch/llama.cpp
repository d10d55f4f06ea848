#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/family.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

/// Llama has no window, but a GGUF file under its name may be a Mistral that records one.
void refine_llama(const Config& config, ModelSpec& spec) {
  if (config.from_gguf()) apply_window_everywhere(config, spec);
}

}  // namespace

/// Llama 2, 3 and 3.2, SmolLM2, and whatever else is converted to GGUF as "llama".
extern constexpr Family kLlama{
    .name = "llama",
    .model_types = {"llama"},
    .classes = {"LlamaForCausalLM"},
    .gguf_architectures = {"llama"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048})",
    .gguf_interleaves_heads = true,
    .gguf_scales_matrices = true,
    .refine = refine_llama,
};

}  // namespace lowbit::arch

void lowbit::add_llama_blocks(Binder& binder) {
  add_attention(binder);
  add_ffn(binder);
}
