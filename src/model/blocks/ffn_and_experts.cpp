#include "model/blocks/ffn_and_experts.h"

#include <cmath>

#include "model/blocks/experts.h"
#include "model/step.h"

namespace lowbit {
namespace {

ExpertTensors expert_tensors(const Binder& binder) {
  constexpr std::string_view kOllamasScales = "ffn_gate_inp.per_expert_scale";
  const std::string_view scales =
      binder.has_parameter({.gguf = kOllamasScales}) ? kOllamasScales : "ffn_down_exps.scale";
  return {.router = {.matrix = {"router.proj", "ffn_gate_inp"}, .expert_scales = {"router.per_expert_scale", scales}},
          .gate = {"experts.gate_up_proj", "ffn_gate_exps"},
          .up = {"experts.gate_up_proj", "ffn_up_exps"},
          .down = {"experts.down_proj", "ffn_down_exps"}};
}

Norm read_router_norm(Binder& binder) {
  const size_t width = binder.spec().width;
  std::vector<float> norm = binder.parameter({{"router.scale", "ffn_gate_inp.scale"}, {width}});
  for (float& weight : norm) weight /= std::sqrt(static_cast<float>(width));
  return {norm};
}

class FfnAndExpertsBlock final : public Block {
 public:
  FfnAndExpertsBlock(Binder& binder, const FfnTensors& tensors)
      : ffn_(binder, tensors),
        after_ffn_(binder.norm({"post_feedforward_layernorm_1", "post_ffw_norm_1"}, binder.spec().width)),
        before_router_(read_router_norm(binder)),
        before_experts_(binder.norm({"pre_feedforward_layernorm_2", "pre_ffw_norm_2"}, binder.spec().width)),
        experts_(binder, expert_tensors(binder), false),
        after_experts_(binder.norm({"post_feedforward_layernorm_2", "post_ffw_norm_2"}, binder.spec().width)) {}

  Matrix run(Step& step, const Matrix& x) const override {
    const Matrix update = ffn_.run(step, x);
    const Matrix routed = step.scratch(x.rows, x.columns);
    const Matrix input = step.scratch(x.rows, x.columns);
    step.normalize(step.residual(), before_router_, routed);
    step.normalize(step.residual(), before_experts_, input);
    const Matrix mixed = experts_.run(step, routed, input);
    const auto add_row = [&](size_t row, int /*worker*/) {
      step.normalize(update[row], after_ffn_, update[row]);
      step.normalize(mixed[row], after_experts_, mixed[row]);
      step.kernels().add(mixed[row], x.columns, update[row]);
    };
    step.pool().for_each(x.rows, add_row, kMostRowsAlone);
    step.profiler().finish("norms");
    return update;
  }

 private:
  Ffn ffn_;
  const Norm& after_ffn_;
  Norm before_router_;
  const Norm& before_experts_;
  Experts experts_;
  const Norm& after_experts_;
};

}  // namespace

void add_ffn_and_experts(Binder& binder, const FfnTensors& ffn) {
  binder.add_block<FfnAndExpertsBlock>(ffn);
}

}  // namespace lowbit
