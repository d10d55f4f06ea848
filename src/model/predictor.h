#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/token.h"

namespace lowbit {

class Context;

/// Runs a model's PredictionLayer on one sequence of rows, and owns its KV cache and activations.
class Predictor {
 public:
  struct Input {
    Token token;
    std::span<const float> hidden;  ///< [width]: the hidden state that predicted the token.
  };

  /// The context's model must have the layer. The context must outlive this.
  explicit Predictor(const Context& context);
  ~Predictor();

  /// Keeps the first `length` rows of the KV cache.
  void truncate(size_t length);
  /// Adds rows to the KV cache, and computes no more of them than their keys and values.
  void append(std::span<const Input> inputs);
  /// As `append`, for at least one row. Returns the last row's logits, [vocabulary], valid until the next call. Only
  /// the first `scored` are computed, and the others are minus infinity. Empty if the layer computes a NaN.
  std::span<const float> predict(std::span<const Input> inputs, size_t scored);
  /// The hidden state of the last prediction, [width], which may be the input of the next.
  std::span<const float> hidden() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lowbit
