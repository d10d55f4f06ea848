#include "model/blocks/layer_input.h"

#include "model/step.h"

namespace lowbit {
namespace {

struct LayerInputNorms {
  TensorName norm{};
  TensorName post_norm{"post_per_layer_input_norm", "post_norm"};
};

class LayerInputBlock final : public Block {
 public:
  LayerInputBlock(Binder& binder, const LayerInputNorms& /*norms*/)
      : size_(binder.spec().layer_input_width),
        first_column_(binder.layer_index() * size_),
        gate_(binder.projections("layer_input_gate", {.width = binder.spec().width, .can_rescale = false},
                                 {{{"per_layer_input_gate", "inp_gate"}, size_}})),
        output_(binder.projections("layer_input", {.width = size_, .source = &gate_, .can_rescale = false},
                                   {{{"per_layer_projection", "proj"}, binder.spec().width}})) {}

  /// It has no norm, and reads the residual itself.
  Matrix run(Step& step, const Matrix& /*x*/) const override {
    const Matrix gated = step.scratch(step.rows(), size_);
    step.multiply(gate_, step.residual(), {gated});
    const auto gate_row = [&](size_t row, int /*worker*/) {
      step.kernels().gate(step.spec().gate, step.layer_inputs()[row] + first_column_, size_, gated[row]);
    };
    step.pool().for_each(gated.rows, gate_row, kMostRowsAlone);
    const Matrix update = step.scratch(gated.rows, step.spec().width);
    step.multiply(output_, gated, {update});
    return update;
  }

 private:
  size_t size_;
  size_t first_column_;
  const Projections& gate_;    ///< [size, width]
  const Projections& output_;  ///< [width, size]
};

}  // namespace

void add_layer_input(Binder& binder) {
  binder.add_block<LayerInputBlock>(LayerInputNorms());
}

}  // namespace lowbit
