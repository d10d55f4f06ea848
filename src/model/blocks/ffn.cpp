#include "model/blocks/ffn.h"

#include "model/step.h"

namespace lowbit {
namespace {

class FfnBlock final : public Block {
 public:
  FfnBlock(Binder& binder, const FfnTensors& tensors)
      : ffn_width_(binder.spec().ffn_width),
        activation_(binder.spec().gate),
        gate_and_up_(binder.projections("gate_and_up", {binder.spec().width},
                                        {{tensors.gate, ffn_width_}, {tensors.up, ffn_width_}})),
        down_(binder.projections("down", {ffn_width_, &gate_and_up_, tensors.down_norm},
                                 {{tensors.down, binder.spec().width}})) {}

  Matrix run(Step& step, const Matrix& x) const override {
    const Matrix hidden = step.scratch(x.rows, ffn_width_);
    step.multiply_gated(gate_and_up_, activation_, x, hidden);
    const Matrix update = step.scratch(x.rows, x.columns);
    step.multiply(down_, hidden, {update});
    return update;
  }

 private:
  size_t ffn_width_;
  Gate activation_;
  const Projections& gate_and_up_;  ///< Twice [ffn_width, width]
  const Projections& down_;         ///< [width, ffn_width]
};

}  // namespace

void add_ffn(Binder& binder, const FfnTensors& tensors) {
  binder.add_block<FfnBlock>(tensors);
}

}  // namespace lowbit
