#pragma once

#include <optional>

#include "ops/linear.h"
#include "ops/matrix.h"

namespace lowbit {

class Step;

/// The output stage of a language model.
struct LmHead {
  /// `x` is the residual after the final norm, [rows, width], and may be changed. `logits` is [rows, vocabulary].
  void run(Step& step, const Matrix& x, const Matrix& logits) const;

  Linear exact;  ///< [vocabulary, width]
  /// If the head is screened: a copy with fewer bits, which gives all logits but the best few hundred.
  std::optional<Linear> coarse;
};

}  // namespace lowbit
