#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/family.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

void add_phi3_blocks(Binder& binder) {
  constexpr TensorName kGateUp{"mlp.gate_up_proj", "ffn_up"};
  add_attention(binder, {.query = kQueryKeyValueStack, .key = kQueryKeyValueStack, .value = kQueryKeyValueStack});
  add_ffn(binder, {.gate = kGateUp, .up = kGateUp});
}

}  // namespace

/// Phi-3, Phi-3.5 and Phi-4-mini.
extern constexpr Family kPhi3{
    .name = "phi3",
    .model_types = {"phi3"},
    .classes = {"Phi3ForCausalLM"},
    .gguf_architectures = {"phi3"},
    .defaults = R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 4096, "original_max_position_embeddings": 4096})",
    .add_blocks = add_phi3_blocks,
    .gguf_records_window = true,
    .has_partial_rope = true,
    .refine = apply_window_everywhere,
};

}  // namespace lowbit::arch
