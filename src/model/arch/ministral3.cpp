#include <nlohmann/json.hpp>

#include "model/family.h"
#include "model/load/rope_scaling.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

constexpr FamilyKey kMinistral3Keys[] = {{"attention.temperature_scale", "llama_4_scaling_beta"},
                                         {"rope.scaling.yarn_log_multiplier", "mscale_all_dim"},
                                         // Ollama's converter uses these keys instead.
                                         {"rope.scaling_beta", "llama_4_scaling_beta"},
                                         {"rope.scaling.mscale", "mscale"},
                                         {"rope.scaling.mscale_all_dim", "mscale_all_dim"},
                                         {"rope.scaling.beta_fast", "beta_fast"},
                                         {"rope.scaling.beta_slow", "beta_slow"}};

void refine_ministral3(const Config& config, ModelSpec& spec) {
  apply_window_everywhere(config, spec);
  const Config rope = stated_rope(config, spec.head_size).settings;
  // transformers would assume the published models' YaRN.
  if (!config.from_gguf() && !rope.has("rope_type")) config.reject("rope_parameters", "an object");
  if (const float growth = rope.number("llama_4_scaling_beta").value_or(0); growth != 0) {
    spec.attention_temperature = {growth, rope.size("original_max_position_embeddings")};
  }
}

void add_ministral3_settings(const Config& config, const ModelSpec& spec, Json& settings) {
  settings["llama_4_scaling_beta"] = spec.attention_temperature.growth;
  if (const auto strength = stated_rope(config, spec.head_size).settings.number("mscale_all_dim"))
    settings["mscale_all_dim"] = *strength;
}

}  // namespace

/// Llama with YaRN, and with queries that grow past the context of its first training.
extern constexpr Family kMinistral3{
    .name = "ministral3",
    .model_types = {"ministral3"},
    .classes = {"Ministral3ForCausalLM", "Mistral3ForConditionalGeneration"},
    .gguf_architectures = {"mistral3"},
    .defaults =
        R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 262144, "num_key_value_heads": 8, "head_dim": 128})",
    .gguf_keys = kMinistral3Keys,
    .gguf_interleaves_heads = true,
    .refine = refine_ministral3,
    .add_gguf_settings = add_ministral3_settings,
};

}  // namespace lowbit::arch
