#pragma once

#include <vector>

#include "model/binder.h"

namespace lowbit {

/// A causal convolution of each channel over its last RecurrenceSpec::taps tokens. The last tap meets the current
/// token.
class Convolution {
 public:
  /// These name parameters. The bias is used if the checkpoint has it.
  Convolution(Binder& binder, const TensorName& weights, const TensorName& bias, size_t channels,
              const HeadTiling& tiling = {});

  /// Convolves the channels [first, first + count) of all the step's rows, on this thread. `x` and `y` are
  /// [rows, channels], and not the same memory.
  void run(const Step& step, const Matrix& x, size_t first, size_t count, const Matrix& y) const;

 private:
  size_t channels_;
  size_t earlier_taps_;
  std::vector<float> weights_;  ///< [taps, channels]
  std::vector<float> bias_;     ///< [channels]
  /// A ring of earlier inputs, [earlier taps, channels]. That of position p is in row p % earlier taps.
  size_t slot_;
};

}  // namespace lowbit
