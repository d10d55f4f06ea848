#pragma once

#include "model/tensor_table.h"

namespace lowbit {

class Step;

/// The input stage of an encoder: residual = norm(token's embedding + types[its type] + positions[its position]).
struct EncoderInputs {
  /// The step's residual holds the tokens' embeddings.
  void run(Step& step) const;

  const Parameter* types;      ///< [token types, width]
  const Parameter* positions;  ///< [trained context, width], or null in a model with RoPE
  const Norm* norm;
};

}  // namespace lowbit
