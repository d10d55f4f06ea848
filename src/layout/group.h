#pragma once

#include "layout/encoding.h"

/// What a group of an integer or minifloat encoding stands for.
namespace lowbit {

/// A weight is `scale * level + offset`.
struct Line {
  float scale = 0;
  float offset = 0;
};

/// The integer or the minifloat that a code stands for.
float level_of(const Encoding& encoding, uint8_t code);

/// How often HiF4 doubles the level of a weight; 0 in every other encoding.
int shift_at(const Encoding& encoding, const Group& group, int index);

/// The line of one weight, which holds for all of its sub-group, or else for its `scale_span`.
Line line_at(const Encoding& encoding, const Group& group, int index);

/// The levels of all `encoding.group` codes, after their shifts.
void decode_levels(const Encoding& encoding, const Group& group, float* levels);

/// The weights themselves. A row's scale meets each of the group's scales first.
void decode_group(const Encoding& encoding, const Group& group, float* values, float row_scale = 1);

/// False if a scale or a code is NaN or infinite.
bool is_finite(const Encoding& encoding, const Group& group);

}  // namespace lowbit
