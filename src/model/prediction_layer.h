#pragma once

#include "model/stack.h"

namespace lowbit {

/// Qwen3.5's layer for multi-token prediction (MTP). From a token and the hidden state before it, it makes a hidden
/// state from which the model's own head predicts the next token. It has a KV cache of its own.
struct PredictionLayer {
  /// Computes the rows that the step has begun with, from the residual projection [embedding_norm(the token's
  /// embedding), hidden_norm(hidden)]. `hidden` is [rows, width]. Returns what Stack::forward does.
  Matrix forward(Step& step, const PackedMatrix& embedding, const Matrix& hidden) const;

  /// Its blocks, its final norm and the table of all its tensors. It has neither embeddings nor a head.
  Stack stack;
  const Norm* embedding_norm = nullptr;
  const Norm* hidden_norm = nullptr;
  const Projections* projection = nullptr;  ///< [width, 2 * width]
};

}  // namespace lowbit
