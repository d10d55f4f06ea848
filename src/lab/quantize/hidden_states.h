#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "base/token.h"
#include "lab/quantize/model_reader.h"
#include "lab/quantize/stage_linears.h"
#include "model/head_finisher.h"
#include "model/observer.h"
#include "ops/multiplier.h"

namespace lowbit {

/// Sequences of one length, end to end; the last may be shorter.
struct CalibrationTokens {
  std::vector<Token> ids;
  size_t window = 0;
  size_t context = 0;  ///< As in ContextOptions::length, which chooses LongRoPE's frequencies.
};

/// The decoder's pass turned on its side: all the tokens go through one stage before any goes through the next, so
/// that a stage can be quantized for the inputs that it really gets, and only one layer need be in memory.
class HiddenStates {
 public:
  /// The observer is shown keys and values only.
  HiddenStates(const ModelReader& reader, const CalibrationTokens& tokens, Observer observer = {});

  /// Makes the input of the next stage, which lasts until `leave`.
  Matrix enter(const DenseLayer& layer, size_t stage);
  void leave(const DenseLayer& layer, size_t stage, const StageLinears& linears);

  const Matrix& residual() const { return residual_; }
  size_t window() const { return places_.size(); }

 private:
  Matrix input_of(size_t stage) const;
  void attend(const DenseLayer& layer, const StageLinears& linears, const Matrix& x, const Matrix& attended);
  void normalize(const float* x, const Norm& norm, float* y) const;

  const ModelSpec& spec_;
  const Isa& isa_;
  ThreadPool& pool_;
  Observer observer_;
  Multiplier multiplier_;
  HeadFinisher heads_;
  Floats residual_;
  Floats normed_;
  Floats inner_;  ///< Attention's outputs, and then the FFN's hidden values.
  /// These hold one window.
  std::vector<Place> places_;
  Floats queries_, keys_, values_, update_;
};

}  // namespace lowbit
