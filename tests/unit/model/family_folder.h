#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>

#include "model/family.h"
#include "model/load/read_config.h"
#include "support/temp_folder.h"

namespace lowbit {

/// The settings of a tiny model of each family, in config.json. Windows are short, so that a test leaves them.
inline constexpr const char* kFamilySettings[] = {
    R"("model_type": "llama")",
    R"("model_type": "mistral", "sliding_window": 9)",
    R"("model_type": "qwen2", "use_sliding_window": true, "sliding_window": 9, "max_window_layers": 1)",
    R"("model_type": "qwen3")",
    R"("model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32,
       "mlp_only_layers": [0])",
    R"("model_type": "smollm3", "no_rope_layers": [0, 1])",
    R"("model_type": "gemma3_text", "sliding_window": 9, "sliding_window_pattern": 2)",
    R"("model_type": "granite", "residual_multiplier": 0.5, "logits_scaling": 3, "attention_multiplier": 0.1)",
    R"("model_type": "granitemoe", "num_local_experts": 4, "residual_multiplier": 0.5, "attention_multiplier": 0.1)",
    R"("model_type": "phi3", "partial_rotary_factor": 0.125, "original_max_position_embeddings": 32,
       "rope_scaling": {"type": "longrope", "short_factor": [1, 2], "long_factor": [3, 5]})",
    R"("model_type": "PanguEmbedded", "rms_norm_eps": 1e-5, "max_position_embeddings": 256)",
    R"("model_type": "bitnet")",
    R"("model_type": "llama", "architectures": ["BitnetForCausalLM"])"};

/// A folder with two layers of seeded weights, for one of those.
class FamilyFolder : public TempFolder {
 public:
  static constexpr size_t kVocabulary = 50;

  explicit FamilyFolder(std::string_view settings) {
    const std::string config = fmt::format(R"({{{}, "hidden_size": 64, "intermediate_size": 96, "head_dim": 32,
      "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1, "tie_word_embeddings": true}})",
                                           settings);
    write("config.json", config);
    family_ = find_family(parse_config(config)).name;
    shapes_ = {{"model.embed_tokens", {kVocabulary, 64}}, {"model.norm", {64}}};
    for (layer_ = 0; layer_ < 2; ++layer_) {
      add_norms();
      add_attention();
      add_ffn();
    }
    write_weights();
  }

  std::string_view family() const { return family_; }

 private:
  void add(std::initializer_list<std::string_view> names, const std::vector<size_t>& shape) {
    for (const std::string_view name : names) shapes_[fmt::format("model.layers.{}.{}", layer_, name)] = shape;
  }

  void add_norms() {
    add({"input_layernorm", "post_attention_layernorm"}, {64});
    if (family_.starts_with("qwen3") || family_ == "gemma3") add({"self_attn.q_norm", "self_attn.k_norm"}, {32});
    if (family_ == "gemma3") add({"pre_feedforward_layernorm", "post_feedforward_layernorm"}, {64});
    if (!family_.starts_with("bitnet")) return;
    add({family_ == "bitnet" ? "self_attn.inner_attn_ln" : "self_attn.attn_sub_norm"}, {64});
    add({family_ == "bitnet" ? "mlp.ffn_layernorm" : "mlp.ffn_sub_norm"}, {96});
  }

  void add_attention() {
    add({"self_attn.o_proj"}, {64, 64});
    if (family_ == "phi3") return add({"self_attn.qkv_proj"}, {128, 64});
    add({"self_attn.q_proj"}, {64, 64});
    add({"self_attn.k_proj", "self_attn.v_proj"}, {32, 64});
  }

  void add_ffn() {
    if (family_ == "granitemoe") {
      add({"block_sparse_moe.router.layer"}, {4, 64});
      add({"block_sparse_moe.input_linear"}, {4, 192, 64});
      add({"block_sparse_moe.output_linear"}, {4, 64, 96});
    } else if (family_ == "qwen3moe" && layer_ == 1) {
      add({"mlp.gate"}, {4, 64});
      for (const std::string expert : {"mlp.experts.0", "mlp.experts.1", "mlp.experts.2", "mlp.experts.3"}) {
        add({expert + ".gate_proj", expert + ".up_proj"}, {32, 64});
        add({expert + ".down_proj"}, {64, 32});
      }
    } else {
      add({"mlp.down_proj"}, {64, 96});
      if (family_ == "phi3") return add({"mlp.gate_up_proj"}, {192, 64});
      add({"mlp.gate_proj", "mlp.up_proj"}, {96, 64});
    }
  }

  void write_weights() const {
    std::mt19937 random(shapes_.size());
    std::string header = "{";
    std::string data;
    for (const auto& [name, shape] : shapes_) {
      const size_t start = data.size();
      for (size_t left = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()); left > 0; --left) {
        const float value = static_cast<float>(random() % 512) / 1024 + (shape.size() == 1 ? 0.75F : -0.25F);
        data.append(reinterpret_cast<const char*>(&value), sizeof value);
      }
      header += fmt::format(R"("{}.weight": {{"dtype": "F32", "shape": {}, "data_offsets": [{}, {}]}},)", name, shape,
                            start, data.size());
    }
    header.back() = '}';
    const uint64_t size = header.size();
    write("model.safetensors", std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data);
  }

  std::string_view family_;
  int layer_ = 0;
  std::map<std::string, std::vector<size_t>> shapes_;
};

}  // namespace lowbit
