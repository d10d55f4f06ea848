#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace lowbit {

/// A row's place in time, and in a picture's lines and columns.
using RopeCoordinates = std::array<uint32_t, 3>;
inline constexpr uint8_t kLineAxis = 1;
inline constexpr uint8_t kColumnAxis = 2;

/// Rotary position embedding, NeoX style: dimension i of a head pairs with dimension i + pairs. Dimensions from 2 *
/// pairs on are not rotated.
struct Rope {
  std::vector<float> frequencies;  ///< Radians per position, for each pair.
  float magnitude = 1;             ///< Scales sine and cosine alike.

  size_t pairs() const { return frequencies.size(); }
  void angles(size_t position, float* cos, float* sin) const;
  /// Pair i turns by the coordinate `axes[i]`.
  void angles(const RopeCoordinates& coordinates, std::span<const uint8_t> axes, float* cos, float* sin) const;

  friend bool operator==(const Rope&, const Rope&) = default;
};

}  // namespace lowbit
