#pragma once

#include "ops/matrix.h"

namespace lowbit {

class Step;

/// One residual branch of a model, such as attention or an FFN. Its constructor asks a Binder for its weights and
/// state. It is immutable, and computes only through the Step.
class Block {
 public:
  virtual ~Block() = default;

  /// `x` is the normalized residual, [rows, width]. Returns what is added to the residual, [step.rows(), width].
  virtual Matrix run(Step& step, const Matrix& x) const = 0;
};

}  // namespace lowbit
