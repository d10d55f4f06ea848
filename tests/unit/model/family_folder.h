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
    R"("model_type": "ministral3", "rope_parameters": {"rope_type": "yarn", "factor": 4, "llama_4_scaling_beta": 0.1,
       "original_max_position_embeddings": 32})",
    R"("model_type": "gpt_oss", "sliding_window": 9, "num_local_experts": 4, "rope_scaling": {})",
    R"("model_type": "qwen3_5_text", "full_attention_interval": 2, "linear_num_key_heads": 1,
       "linear_num_value_heads": 2, "linear_key_head_dim": 16, "linear_value_head_dim": 32)",
    R"("model_type": "qwen3_5_moe_text", "full_attention_interval": 2, "linear_num_key_heads": 1,
       "linear_num_value_heads": 2, "linear_key_head_dim": 16, "linear_value_head_dim": 32, "num_experts": 4,
       "num_experts_per_tok": 2, "moe_intermediate_size": 96, "shared_expert_intermediate_size": 96)",
    R"("model_type": "lfm2", "full_attn_idxs": [1], "block_auto_adjust_ff_dim": false)",
    R"("model_type": "lfm2_moe", "full_attn_idxs": [1], "num_dense_layers": 0, "num_experts": 4,
       "num_experts_per_tok": 2, "moe_intermediate_size": 96)",
    R"("model_type": "lfm3", "layer_types": ["conv", "sliding_attention"], "sliding_window": 9, "rope_parameters": {})",
    R"("model_type": "granitemoehybrid", "layer_types": ["mamba", "attention"], "mamba_n_heads": 4,
       "mamba_d_state": 16, "attention_multiplier": 0.1)",
    R"("model_type": "gemma4_text", "layer_types": ["full_attention", "full_attention"], "global_head_dim": 32,
       "num_kv_shared_layers": 1, "hidden_size_per_layer_input": 32, "rope_parameters": {})",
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
    shapes_ = {{"model.embed_tokens.weight", {kVocabulary, 64}},
               {is("lfm") ? "model.embedding_norm.weight" : "model.norm.weight", {64}}};
    if (is("gemma4")) add_layer_embeddings();
    for (layer_ = 0; layer_ < 2; ++layer_) {
      add_norms();
      layer_ == 0 && (is("qwen35") || is("lfm") || is("granitehybrid")) ? add_recurrence() : add_attention();
      add_ffn();
    }
    write_weights();
  }

  std::string_view family() const { return family_; }

 private:
  bool is(std::string_view name_start) const { return family_.starts_with(name_start); }

  void add_parameters(std::initializer_list<std::string_view> names, const std::vector<size_t>& shape) {
    for (const std::string_view name : names) shapes_[fmt::format("model.layers.{}.{}", layer_, name)] = shape;
  }

  void add(std::initializer_list<std::string_view> names, const std::vector<size_t>& shape) {
    for (const std::string_view name : names) add_parameters({fmt::format("{}.weight", name)}, shape);
  }

  void add_layer_embeddings() {
    shapes_["model.embed_tokens_per_layer.weight"] = {kVocabulary, 64};
    shapes_["model.per_layer_model_projection.weight"] = {64, 64};
    shapes_["model.per_layer_projection_norm.weight"] = {32};
    for (layer_ = 0; layer_ < 2; ++layer_) {
      add({"per_layer_input_gate"}, {32, 64});
      add({"per_layer_projection"}, {64, 32});
      add({"post_per_layer_input_norm"}, {64});
    }
  }

  void add_norms() {
    if (is("lfm3")) add({"post_operator_norm", "post_ffn_norm"}, {64});
    if (is("lfm")) return add({"operator_norm", "ffn_norm"}, {64});
    add({"input_layernorm", "post_attention_layernorm"}, {64});
    if (is("gemma")) add({"pre_feedforward_layernorm", "post_feedforward_layernorm"}, {64});
    if (!is("bitnet")) return;
    add({family_ == "bitnet" ? "self_attn.inner_attn_ln" : "self_attn.attn_sub_norm"}, {64});
    add({family_ == "bitnet" ? "mlp.ffn_layernorm" : "mlp.ffn_sub_norm"}, {96});
  }

  void add_attention() {
    add({is("lfm2") ? "self_attn.out_proj" : "self_attn.o_proj"}, {64, 64});
    if (is("qwen3") || is("gemma") || is("lfm3")) add({"self_attn.q_norm", "self_attn.k_norm"}, {32});
    if (is("lfm2")) add({"self_attn.q_layernorm", "self_attn.k_layernorm"}, {32});
    if (is("lfm3")) add({"self_attn.gate_proj"}, {2, 64});
    if (is("gpt-oss")) add_parameters({"self_attn.sinks"}, {2});
    if (is("phi3")) return add({"self_attn.qkv_proj"}, {128, 64});
    add({"self_attn.q_proj"}, {is("qwen35") ? 128U : 64U, 64});
    add({"self_attn.k_proj", "self_attn.v_proj"}, {32, 64});
  }

  void add_recurrence() {
    if (is("lfm")) {
      add({"conv.in_proj"}, {192, 64});
      add({"conv.conv"}, {64, 1, is("lfm3") ? 7U : 3U});
      add({"conv.out_proj"}, {64, 64});
    } else if (is("qwen35")) {
      add({"linear_attn.in_proj_qkv"}, {96, 64});
      add({"linear_attn.in_proj_z", "linear_attn.out_proj"}, {64, 64});
      add({"linear_attn.in_proj_b", "linear_attn.in_proj_a"}, {2, 64});
      add({"linear_attn.conv1d"}, {96, 1, 4});
      add({"linear_attn.norm"}, {32});
      add_parameters({"linear_attn.A_log", "linear_attn.dt_bias"}, {2});
    } else {
      add({"mamba.in_proj"}, {128 + 160 + 4, 64});
      add({"mamba.conv1d"}, {160, 1, 4});
      add({"mamba.norm"}, {128});
      add({"mamba.out_proj"}, {64, 128});
      add_parameters({"mamba.A_log", "mamba.dt_bias", "mamba.D"}, {4});
    }
  }

  void add_gated(const std::string& prefix, size_t hidden) {
    add({prefix + (is("lfm") ? ".w1" : ".gate_proj"), prefix + (is("lfm") ? ".w3" : ".up_proj")}, {hidden, 64});
    add({prefix + (is("lfm") ? ".w2" : ".down_proj")}, {64, hidden});
  }

  void add_ffn() {
    const std::string prefix = is("lfm") ? "feed_forward" : "mlp";
    if (is("granitemoe")) {
      add({"block_sparse_moe.router.layer"}, {4, 64});
      add({"block_sparse_moe.input_linear"}, {4, 192, 64});
      add({"block_sparse_moe.output_linear"}, {4, 64, 96});
    } else if (is("gpt-oss")) {
      add({"mlp.router"}, {4, 64});
      add_parameters({"mlp.experts.gate_up_proj"}, {4, 64, 192});
      add_parameters({"mlp.experts.gate_up_proj_bias"}, {4, 192});
      add_parameters({"mlp.experts.down_proj"}, {4, 96, 64});
      add_parameters({"mlp.experts.down_proj_bias"}, {4, 64});
    } else if (family_.ends_with("moe") && (layer_ == 1 || !is("qwen3moe"))) {
      add({prefix + ".gate"}, {4, 64});
      for (int expert = 0; expert < 4; ++expert)
        add_gated(fmt::format("{}.experts.{}", prefix, expert), is("qwen3moe") ? 32 : 96);
      if (is("qwen35")) add_gated("mlp.shared_expert", 96);
      if (is("qwen35")) add({"mlp.shared_expert_gate"}, {1, 64});
    } else if (is("phi3") || is("granitehybrid")) {
      add({is("phi3") ? "mlp.gate_up_proj" : "shared_mlp.input_linear"}, {192, 64});
      add({is("phi3") ? "mlp.down_proj" : "shared_mlp.output_linear"}, {64, 96});
    } else {
      add_gated(prefix, 96);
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
      header += fmt::format(R"("{}": {{"dtype": "F32", "shape": {}, "data_offsets": [{}, {}]}},)", name, shape, start,
                            data.size());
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
