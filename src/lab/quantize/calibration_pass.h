#pragma once

#include <cstddef>
#include <vector>

#include "base/token.h"
#include "lab/quantize/model_reader.h"

namespace lowbit {

/// Sequences of one length, end to end; the last may be shorter.
struct CalibrationTokens {
  std::vector<Token> ids;
  size_t window = 0;
  size_t context = 0;  ///< As in ContextOptions::length, which chooses LongRoPE's frequencies.
};

/// Takes all the tokens through one of the plan's blocks before any goes through the next. So a matrix can be quantized
/// for the inputs that it really gets, and only one block need be in memory.
class CalibrationPass {
 public:
  CalibrationPass(const ModelReader& reader, const CalibrationTokens& tokens);

  /// Runs the block, a window at a time, as far as its matrices have tiles. If they all do, the residual moves on.
  void run_block(size_t index, const Observer& observer = {});
  /// The same, and returns the inputs of the `count` rows of the table from `first` on, each [rows, inputs].
  std::vector<Floats> collect_inputs(size_t block, size_t first, size_t count);
  /// [tokens, width]
  const Matrix& residual() const { return residual_; }
  size_t window() const { return window_; }

 private:
  const ModelPlan& plan_;
  ComputeContext compute_;
  size_t window_;
  size_t context_;
  Floats residual_;
};

/// `to` has at least as many rows as `from`.
void copy_rows(const Matrix& from, const Matrix& to);

}  // namespace lowbit
