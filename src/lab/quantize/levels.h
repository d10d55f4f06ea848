#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "formats/format.h"

namespace lowbit {

/// A format's quantization grid: every value that a code can stand for, before scaling.
class Levels {
 public:
  struct Level {
    float value;
    uint8_t code;
  };

  explicit Levels(const Format& format);

  float lowest() const { return ascending_.front().value; }
  float highest() const { return ascending_.back().value; }

  const Level& nearest(float value) const {
    if (by_halves_.empty()) return search(value);
    // In this order a NaN is clamped too.
    return by_halves_[static_cast<int>(std::min(std::max(0.0F, 2 * (value - lowest_)), last_half_))];
  }

 private:
  const Level& search(float value) const;

  std::vector<Level> ascending_;
  /// The nearest level for each half step above the lowest, which is exact for integer levels. Empty for minifloats.
  std::vector<Level> by_halves_;
  float lowest_ = 0;
  float last_half_ = 0;
};

}  // namespace lowbit
