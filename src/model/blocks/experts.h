#pragma once

#include <string_view>

#include "model/binder.h"
#include "model/load/config.h"

namespace lowbit {

/// Qwen3-MoE's names, for a family to override. GGUF stacks each matrix of all the experts in one tensor.
struct ExpertTensors {
  TensorName norm{"post_attention_layernorm", "ffn_norm"};
  TensorName router{"mlp.gate", "ffn_gate_inp"};
  TensorName gate{"mlp.experts.{}.gate_proj", "ffn_gate_exps"};
  TensorName up{"mlp.experts.{}.up_proj", "ffn_up_exps"};
  TensorName down{"mlp.experts.{}.down_proj", "ffn_down_exps"};
  TensorName post_norm{};
};

/// Reads "num_experts_per_tok", and checks it and the count, which is under `count_key`.
ExpertsSpec read_experts(const Config& config, std::string_view count_key, std::string_view width_key);

/// A mixture of experts, each a gated FFN. A router's softmax picks the experts of each row, and weighs their outputs.
void add_experts(Binder& binder, ExpertTensors tensors = {});

}  // namespace lowbit
