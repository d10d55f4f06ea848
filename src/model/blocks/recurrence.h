#pragma once

#include "model/binder.h"

namespace lowbit {

/// The state of a layer's heads in the linear recurrence of RecurrenceRun, and the decay that both gated DeltaNet and
/// Mamba-2 give it: exp(A * step size), where the step size is softplus(dt + dt_bias).
class Recurrence {
 public:
  enum class Rule { delta, mamba };

  /// The parameters have a value for each value head. A folder has ln(-A) in place of A.
  Recurrence(Binder& binder, const TensorName& a, const TensorName& dt_bias, Rule rule, const HeadTiling& tiling = {});

  /// One head's columns of the step's rows. The four matrices have one stride.
  struct Head {
    size_t index;
    Matrix queries;
    Matrix keys;
    Matrix values;
    Matrix outputs;
    const float* decays;  ///< [rows]
    const float* rates;   ///< [rows]
  };

  double step_size(size_t head, float dt) const;
  float decay(size_t head, double step_size) const;
  /// Takes one head through all the step's rows, on this thread.
  void run(const Step& step, const Head& head) const;

 private:
  const Parameter& a_;
  const Parameter& dt_bias_;
  Rule rule_;
  size_t head_floats_;
  size_t slot_;  ///< [value heads, head_floats_]
};

}  // namespace lowbit
