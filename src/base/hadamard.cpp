#include "base/hadamard.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

namespace lowbit {
namespace {

/// The vector that every x86-64 and Arm CPU has.
constexpr size_t kQuadLanes = 4;
using Quad = float __attribute__((vector_size(kQuadLanes * sizeof(float))));

/// Butterflies at distances 1 and 2. Adding a negated value gives the bits of a subtraction.
Quad butterflies_within(Quad x) {
  const Quad pairs = x * Quad{1, -1, 1, -1} + Quad{x[1], x[0], x[3], x[2]};
  return pairs * Quad{1, 1, -1, -1} + Quad{pairs[2], pairs[3], pairs[0], pairs[1]};
}

/// One pass over a block, which does the butterflies among each kCount vectors that are `distance` floats apart, in
/// registers. The first pass, over neighbouring vectors, starts with those within each vector.
template <class Vector, size_t kCount, bool kIsFirst = false>
void butterfly_pass(float* values, size_t block, size_t distance) {
  for (size_t first = 0; first < block; first += kCount * distance) {
    for (size_t at = first; at < first + distance; at += std::is_same_v<Vector, Quad> ? kQuadLanes : 1) {
      std::array<Vector, kCount> x;
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) {
        std::memcpy(&x[i], values + at + i * distance, sizeof(Vector));
        if constexpr (kIsFirst) x[i] = butterflies_within(x[i]);
      }
#pragma GCC unroll 3
      for (size_t half = 1; half < kCount; half *= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < kCount; ++i) {
          if ((i & half) != 0) continue;
          const Vector sum = x[i] + x[i + half];
          x[i + half] = x[i] - x[i + half];
          x[i] = sum;
        }
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) std::memcpy(values + at + i * distance, &x[i], sizeof(Vector));
    }
  }
}

/// Butterflies (a + b, a - b) at distances 1, 2, 4 and so on. A block of 1024 takes three passes.
void butterflies(float* values, size_t block) {
  size_t distance = 1;
  if (block >= 4 * kQuadLanes) {
    butterfly_pass<Quad, 4, true>(values, block, kQuadLanes);
    for (distance = 4 * kQuadLanes; 8 * distance <= block; distance *= 8)
      butterfly_pass<Quad, 8>(values, block, distance);
    for (; distance < block; distance *= 2) butterfly_pass<Quad, 2>(values, block, distance);
  }
  for (; distance < block; distance *= 2) butterfly_pass<float, 2>(values, block, distance);
}

}  // namespace

void hadamard_rotate(std::span<float> values, size_t block) {
  const float factor = 1 / std::sqrt(static_cast<float>(block));
  for (size_t first = 0; first < values.size(); first += block) {
    butterflies(&values[first], block);
    for (float& value : values.subspan(first, block)) value *= factor;
  }
}

void hadamard_rotate(std::span<float> values) {
  if (!values.empty()) hadamard_rotate(values, size_t{1} << std::countr_zero(values.size()));
}

}  // namespace lowbit
