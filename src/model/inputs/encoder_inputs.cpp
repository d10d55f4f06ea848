#include "model/inputs/encoder_inputs.h"

#include <algorithm>

#include "model/step.h"

namespace lowbit {

void EncoderInputs::run(Step& step) const {
  const Matrix& x = step.residual();
  const size_t last_type = types->size() / x.columns - 1;
  const auto complete_row = [&](size_t row, int /*worker*/) {
    step.kernels().add(&(*types)[std::min(step.token_type(row), last_type) * x.columns], x.columns, x[row]);
    if (positions != nullptr)
      step.kernels().add(&(*positions)[step.places()[row].position * x.columns], x.columns, x[row]);
    step.normalize(x[row], *norm, x[row]);
  };
  step.pool().for_each(x.rows, complete_row, kMostRowsAlone);
  step.profiler().finish("embedding");
}

}  // namespace lowbit
