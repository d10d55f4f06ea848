#pragma once

#include <cstddef>
#include <vector>

namespace lowbit {

/// Rotary position embedding, NeoX style: dimension i of a head pairs with dimension i + pairs. Dimensions from 2 *
/// pairs on are not rotated.
struct Rope {
  std::vector<float> frequencies;  ///< Radians per position, for each pair.
  float magnitude = 1;             ///< Scales sine and cosine alike.

  size_t pairs() const { return frequencies.size(); }
  void angles(size_t position, float* cos, float* sin) const;

  friend bool operator==(const Rope&, const Rope&) = default;
};

}  // namespace lowbit
