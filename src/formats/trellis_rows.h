#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/format.h"

namespace lowbit {

// A row of a trellis format is a bf16 scale, and then the codes of R w. R is orthogonal, so w·x = (R w)·(R x), and a
// kernel multiplies the integers by R x. It mixes each 64 values, which makes them close to normal: one scale then
// suits a whole row, and a whole token.

inline constexpr size_t kRotatedBlock = 64;

/// values = R values. R flips fixed signs, and then applies a Hadamard transform to each block.
void rotate_blocks(std::span<float> values);

/// The scale that suits a row's rotated values, times `factor`, and rounded to bf16.
float trellis_scale(const Trellis& trellis, std::span<const float> rotated, float factor);

/// Writes a row that has these indices into the format's levels.
void write_trellis_row(const Format& format, float scale, std::span<const uint8_t> indices, std::byte* row);

}  // namespace lowbit
