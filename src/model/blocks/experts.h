#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/binder.h"
#include "model/blocks/ffn.h"
#include "model/blocks/router.h"
#include "model/load/config.h"

namespace lowbit {

/// Qwen3-MoE's names, for a family to override. GGUF stacks each matrix of all the experts in one tensor.
struct ExpertTensors {
  TensorName norm{"post_attention_layernorm", "ffn_norm"};
  RouterTensors router{};
  TensorName gate{"mlp.experts.{}.gate_proj", "ffn_gate_exps"};
  TensorName up{"mlp.experts.{}.up_proj", "ffn_up_exps"};
  TensorName down{"mlp.experts.{}.down_proj", "ffn_down_exps"};
  TensorName post_norm{};
  /// The shared expert, if ExpertsSpec gives it a width.
  FfnTensors shared{.gate = {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
                    .up = {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
                    .down = {"mlp.shared_expert.down_proj", "ffn_down_shexp"}};
  /// A parameter, [width]. The sigmoid of its product with the input multiplies the shared expert's output.
  TensorName shared_gate{};

  /// Takes the names under which transformers 5 stacks a layer's experts, if the checkpoint has them.
  void take_stacks(const Binder& binder, std::string_view gate_and_up, std::string_view stacked_down);
};

/// Reads and checks the three sizes of ExpertsSpec, from these keys.
ExpertsSpec read_experts(const Config& config, std::string_view count_key, std::string_view width_key,
                         std::string_view used_key = "num_experts_per_tok");
/// The key that the config has the number of experts under.
std::string_view expert_count_key(const Config& config);

/// A mixture of experts, each a gated FFN: the weighted sum of the outputs of those that a Router picks for each row.
class Experts {
 public:
  /// `can_rescale` is as in Projections, for the input of the router and the experts.
  Experts(Binder& binder, const ExpertTensors& tensors, bool can_rescale);

  /// The router reads `routed`, and the experts read `x`.
  Matrix run(Step& step, const Matrix& routed, const Matrix& x) const;

 private:
  std::vector<size_t> sort_by_expert(std::span<Assignment> assignments) const;
  void gather(Step& step, const Matrix& x, std::span<const Assignment> assignments, const Matrix& grouped) const;
  Matrix combine(Step& step, std::span<const Assignment> assignments, const Matrix& outputs) const;

  ExpertsSpec experts_;
  Router router_;
  std::vector<const Projections*> gate_and_up_;  ///< By expert, twice [expert width, width]
  std::vector<const Projections*> down_;         ///< By expert, [width, expert width]
};

/// Experts, and the shared expert if there is one.
void add_experts(Binder& binder, const ExpertTensors& tensors = {});

}  // namespace lowbit
