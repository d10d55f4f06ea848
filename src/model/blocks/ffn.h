#pragma once

#include "model/binder.h"

namespace lowbit {

/// Llama's names, for a family to override.
struct FfnTensors {
  TensorName norm{"post_attention_layernorm", "ffn_norm"};
  TensorName gate{"mlp.gate_proj", "ffn_gate"};
  TensorName up{"mlp.up_proj", "ffn_up"};
  TensorName down_norm{};  ///< Of the down projection's input.
  TensorName down{"mlp.down_proj", "ffn_down"};
  TensorName post_norm{};
};

/// down(activation(gate x) * (up x))
void add_ffn(Binder& binder, const FfnTensors& tensors = {});

}  // namespace lowbit
