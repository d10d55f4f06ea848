#pragma once

#include "layout/encoding.h"

namespace lowbit {

/// The `encoding.group` weights that a group of an integer encoding stands for.
void decode_group(const Encoding& encoding, const Group& group, float* values);

}  // namespace lowbit
