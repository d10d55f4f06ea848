#pragma once

#include "layout/encoding.h"

/// Dequantizing a Group of an integer or minifloat encoding. A trellis spans groups, and has `decode_trellis` instead.
namespace lowbit {

/// The affine map that dequantizes: weight = scale * level + offset.
struct ScaleOffset {
  float scale = 0;
  float offset = 0;
};

/// Looks up a codebook's indices, which gives a Group of `encoding.expands_to`.
Group expand_group(const Encoding& encoding, const Group& group);

/// The integer or minifloat value that a code stands for, before any scale.
float level_of(const Encoding& encoding, uint8_t code);

/// How many times (0 to 2) HiF4 doubles the level of weight `index`; 0 in every other encoding.
int shift_at(const Encoding& encoding, const Group& group, int index);

/// The effective scale and offset of weight `index`, which its whole sub-group, or else its `scale_span`, shares.
ScaleOffset scale_offset_at(const Encoding& encoding, const Group& group, int index);

/// Writes the levels of all `encoding.group` codes, with HiF4's doublings applied.
void decode_levels(const Encoding& encoding, const Group& group, float* levels);

/// Dequantizes all `encoding.group` weights. `row_scale` multiplies each scale before that multiplies a level.
void decode_group(const Encoding& encoding, const Group& group, float* values, float row_scale = 1);

/// False if a scale or a code is NaN or infinite.
bool is_finite(const Encoding& encoding, const Group& group);

}  // namespace lowbit
