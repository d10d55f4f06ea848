#include "ops/rope.h"

#include "base/exact_math.h"

namespace lowbit {

void Rope::angles(size_t position, float* cos, float* sin) const {
  angles({static_cast<uint32_t>(position)}, {}, cos, sin);
}

void Rope::angles(const RopeCoordinates& coordinates, std::span<const uint8_t> axes, float* cos, float* sin) const {
  for (size_t i = 0; i < pairs(); ++i) {
    const uint32_t position = coordinates[axes.empty() ? 0 : axes[i]];
    // The angle is rounded to f32, as it was in training.
    const exact::SinCos turn = exact::sincos(static_cast<float>(position) * frequencies[i]);
    cos[i] = static_cast<float>(turn.cos) * magnitude;
    sin[i] = static_cast<float>(turn.sin) * magnitude;
  }
}

}  // namespace lowbit
