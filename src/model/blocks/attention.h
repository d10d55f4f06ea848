#pragma once

#include "model/binder.h"

namespace lowbit {

/// The query, key and value projections in one tensor. Any layer of a GGUF file may have them so, or apart.
inline constexpr TensorName kQueryKeyValueStack{"self_attn.qkv_proj", "attn_qkv"};

/// Llama's names, for a family to override.
struct AttentionTensors {
  TensorName norm{"input_layernorm", "attn_norm"};
  TensorName query{"self_attn.q_proj", "attn_q"};
  TensorName key{"self_attn.k_proj", "attn_k"};
  TensorName value{"self_attn.v_proj", "attn_v"};
  TensorName query_norm{};
  TensorName key_norm{};
  TensorName output_norm{};  ///< Of the output projection's input.
  TensorName output{"self_attn.o_proj", "attn_output"};
  TensorName post_norm{};
  /// A parameter with a score for each head, which enters only the softmax's denominator.
  TensorName sinks{};
  /// A matrix [heads, width] on the block's input. The sigmoid of each of its outputs multiplies one head's output.
  TensorName head_gates{};
  /// Each head of `query` is followed by a gate of the same size, whose sigmoid multiplies the head's output.
  bool has_gates = false;
  /// Values get an RMS norm without weights.
  bool normalizes_values = false;
  /// There is no `value`: the values are the keys, before their norm and RoPE.
  bool takes_keys_as_values = false;
};

/// Grouped-query attention with RoPE, and with the layer's sliding window and shared KV cache if it has them.
void add_attention(Binder& binder, AttentionTensors tensors = {});

}  // namespace lowbit
