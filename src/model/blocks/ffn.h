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

/// down(activation(gate x) * (up x)), or down(activation(up x)) if the gate has no name.
class Ffn final : public Block {
 public:
  /// `width` is that of the hidden layer; 0 means the layer's.
  Ffn(Binder& binder, const FfnTensors& tensors, size_t width = 0);

  Matrix run(Step& step, const Matrix& x) const override;

 private:
  size_t width_;
  const Projections& gate_and_up_;  ///< Each [width_, the model's width]
  const Projections& down_;         ///< [the model's width, width_]
};

void add_ffn(Binder& binder, const FfnTensors& tensors = {});

}  // namespace lowbit
