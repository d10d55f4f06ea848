#include "model/blocks/ffn.h"

#include "model/step.h"

namespace lowbit {
namespace {

std::vector<MatrixName> gate_and_up(const FfnTensors& tensors, size_t width) {
  if (tensors.gate.gguf.empty()) return {{tensors.up, width}};
  return {{tensors.gate, width}, {tensors.up, width}};
}

}  // namespace

Ffn::Ffn(Binder& binder, const FfnTensors& tensors, size_t width)
    : width_(width != 0 ? width : binder.layer().shape.ffn_width),
      gate_and_up_(binder.projections("gate_and_up", {binder.spec().width}, gate_and_up(tensors, width_))),
      down_(binder.projections("down", {width_, &gate_and_up_, tensors.down_norm, 1, gate_and_up_.linears.size() == 2},
                               {{tensors.down, binder.spec().width}})) {}

Matrix Ffn::run(Step& step, const Matrix& x) const {
  const Matrix hidden = step.scratch(x.rows, width_);
  step.multiply_gated(gate_and_up_, step.spec().gate, x, hidden);
  const Matrix update = step.scratch(x.rows, x.columns);
  step.multiply(down_, hidden, {update});
  return update;
}

void add_ffn(Binder& binder, const FfnTensors& tensors) {
  binder.add_block<Ffn>(tensors);
}

}  // namespace lowbit
