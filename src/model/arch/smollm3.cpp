#include "model/family.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

void refine_smollm3(const Config& config, ModelSpec& spec) {
  // Despite its name, the list holds a 1 for each layer that does have RoPE.
  const auto has_rope = config.numbers("no_rope_layers", spec.layers.size());
  const size_t interval = config.size("no_rope_layer_interval");
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    if (has_rope ? (*has_rope)[layer] == 0 : (layer + 1) % interval == 0) spec.layers[layer].rope.reset();
  }
  const bool switched_on = config.flag("use_sliding_window").value_or(false);
  apply_window(config, spec, [&](size_t layer) { return switched_on && !spec.layers[layer].rope; });
}

}  // namespace

extern constexpr Family kSmolLm3{
    .name = "smollm3",
    .model_types = {"smollm3"},
    .classes = {"SmolLM3ForCausalLM"},
    .gguf_architectures = {"smollm3"},
    .defaults = R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 32768, "num_key_value_heads": 4,
                    "rope_theta": 2e6, "no_rope_layer_interval": 4, "tie_word_embeddings": true})",
    .gguf_interleaves_heads = true,
    .refine = refine_smollm3,
};

}  // namespace lowbit::arch
