#include <cmath>

#include <nlohmann/json.hpp>

#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/family.h"
#include "model/load/rope_scaling.h"
#include "model/load/windows.h"

namespace lowbit::arch {
namespace {

constexpr std::string_view kGemma3Defaults =
    R"({"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
                    "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256, "rms_norm_eps": 1e-6,
                    "hidden_activation": "gelu_pytorch_tanh", "max_position_embeddings": 131072, "rope_theta": 1e6,
                    "sliding_window": 4096, "sliding_window_pattern": 6, "tie_word_embeddings": true})";

float attention_scale(const Config& config, const ModelSpec& spec) {
  // GGUF does not record it. It follows the head size, except in the 27B model.
  constexpr size_t kLayersOf27B = 62;
  const size_t unrecorded = spec.layers.size() == kLayersOf27B ? spec.width / spec.heads : spec.head_size;
  if (!config.from_gguf()) return 1 / std::sqrt(config.positive("query_pre_attn_scalar"));
  return config.positive("attention_multiplier", 1 / std::sqrt(static_cast<float>(unrecorded)));
}

void refine_gemma3(const Config& config, ModelSpec& spec) {
  spec.embedding_scale = std::sqrt(static_cast<float>(spec.width));
  spec.attention_scale = attention_scale(config, spec);
  // In a multimodal model transformers ignores the cap and llama.cpp applies it, so there it is left to be refused.
  if (config.number("final_logit_softcapping").value_or(0) != 0 && !config.has("vision_config")) {
    spec.logit_cap = config.positive("final_logit_softcapping");
  }

  const size_t period = config.size("sliding_window_pattern");
  apply_window(config, spec, [=](size_t layer) { return (layer + 1) % period != 0; });
  spec.ropes.push_back(read_rope(config, spec.head_size, "sliding_attention"));
  for (LayerSpec& layer : spec.layers) layer.rope = layer.window != 0 ? 1 : 0;
}

void add_gemma3_blocks(Binder& binder) {
  add_attention(binder, {.query_norm = {"self_attn.q_norm", "attn_q_norm"},
                         .key_norm = {"self_attn.k_norm", "attn_k_norm"},
                         .post_norm = {"post_attention_layernorm", "post_attention_norm"}});
  add_ffn(binder, {.norm = {"pre_feedforward_layernorm", "ffn_norm"},
                   .post_norm = {"post_feedforward_layernorm", "post_ffw_norm"}});
}

/// The stated window is centred on a token, so half of it lies on each side.
void refine_embedding_gemma(const Config& config, ModelSpec& spec) {
  refine_gemma3(config, spec);
  spec.is_bidirectional = true;
  for (LayerSpec& layer : spec.layers) layer.window = layer.window == 0 ? 0 : layer.window / 2 + 1;
}

}  // namespace

/// Gemma 3's text models, and the text part of its multimodal ones.
extern constexpr Family kGemma3{
    .name = "gemma3",
    .model_types = {"gemma3_text", "gemma3"},
    .classes = {"Gemma3ForCausalLM", "Gemma3ForConditionalGeneration"},
    .gguf_architectures = {"gemma3"},
    .defaults = kGemma3Defaults,
    .add_blocks = add_gemma3_blocks,
    .gguf_records_window = true,
    .stores_norms_less_one = true,
    .refine = refine_gemma3,
};

/// Gemma 3 as an embedder, whose tokens see in both directions.
extern constexpr Family kEmbeddingGemma{
    .name = "embeddinggemma",
    .model_types = {"gemma3_text"},
    .classes = {"Gemma3TextModel"},
    .gguf_architectures = {"gemma-embedding"},
    .defaults = kGemma3Defaults,
    .add_blocks = add_gemma3_blocks,
    .claims = [](const Config& config) { return config.flag("use_bidirectional_attention").value_or(false); },
    .stores_norms_less_one = true,
    .refine = refine_embedding_gemma,
    .add_gguf_settings = [](const Config& config, const ModelSpec& /*spec*/,
                            Json& settings) { settings["sliding_window"] = config.size("sliding_window"); },
};

}  // namespace lowbit::arch
