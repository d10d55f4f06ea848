#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <span>

#include "base/exact_math.h"

namespace lowbit {

/// The sums of squares of some values, and of their quantization errors.
struct Noise {
  double signal = 0;
  double error = 0;

  void add(std::span<const float> exact, std::span<const float> rounded) {
    for (size_t i = 0; i < exact.size(); ++i) {
      const double value = exact[i];
      signal += value * value;
      error += (value - rounded[i]) * (value - rounded[i]);
    }
  }

  /// The ratio of signal to quantization noise. Infinite, which JSON shows as null, if there is no error.
  double sqnr_db() const {
    if (error == 0) return std::numeric_limits<double>::infinity();
    const double ratio = signal / error;
    return ratio > 0 && std::isfinite(ratio) ? 10 * exact::log(ratio) / std::numbers::ln10 : 0;
  }
};

}  // namespace lowbit
