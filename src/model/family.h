#pragma once

#include <array>
#include <string_view>

#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

/// A tensor's name in each container, without "weight" or "bias" and, in a layer, without the layer's prefix.
/// An empty name means that the family has no such tensor.
struct TensorName {
  std::string_view hugging_face{};
  std::string_view gguf{};
};

/// The query, key and value projections in one tensor. Any layer of a GGUF file may have them so, or apart.
inline constexpr TensorName kQueryKeyValueStack{"self_attn.qkv_proj", "attn_qkv"};

/// Llama's names, for a family to override. Projections with the same name are stacked in one tensor, in this order.
struct LayerNames {
  TensorName attention_norm{"input_layernorm", "attn_norm"};
  TensorName query{"self_attn.q_proj", "attn_q"};
  TensorName key{"self_attn.k_proj", "attn_k"};
  TensorName value{"self_attn.v_proj", "attn_v"};
  TensorName query_norm{};
  TensorName key_norm{};
  TensorName attended_norm{};
  TensorName output{"self_attn.o_proj", "attn_output"};
  TensorName post_attention_norm{};
  TensorName ffn_norm{"post_attention_layernorm", "ffn_norm"};
  TensorName gate{"mlp.gate_proj", "ffn_gate"};
  TensorName up{"mlp.up_proj", "ffn_up"};
  TensorName hidden_norm{};
  TensorName down{"mlp.down_proj", "ffn_down"};
  TensorName post_ffn_norm{};
};

/// How a family of models differs from the common decoder. Each has a file in arch/ and a row in family.cpp.
struct Family {
  std::string_view name;
  /// config.json's "model_type" and "architectures".
  std::array<std::string_view, 2> model_types;
  std::array<std::string_view, 2> classes;
  /// Empty if the family's GGUF files go by another's name.
  std::array<std::string_view, 2> gguf_architectures{};

  /// JSON: what the family's config class assumes for a missing key.
  std::string_view defaults = "{}";
  LayerNames layer{};
  /// Its GGUF files order the rows of each query and key head so that RoPE's pairs are neighbours.
  bool gguf_interleaves_heads = false;
  /// Other programs read a sliding window from its GGUF files, so one may be written there.
  bool gguf_records_window = false;
  /// Other programs multiply every projection by the "scale" tensor beside it, so one may be written there.
  bool gguf_scales_matrices = false;
  /// Its folders may have RoPE turn only part of each head. transformers ignores that setting for the other families.
  bool has_partial_rope = false;
  /// Its safetensors files hold each norm's weights less one.
  bool stores_norms_less_one = false;
  /// Adjusts what the common settings gave.
  void (*refine)(const Config& config, ModelSpec& spec) = nullptr;
};

/// By GGUF's general.architecture. Null for one that we lack.
const Family* find_gguf_family(std::string_view architecture);

/// An architecture that we lack is an Error that names it and those that work.
const Family& find_family(const Config& config);

}  // namespace lowbit
