#pragma once

#include <cstddef>
#include <span>

#include "formats/rounding.h"
#include "lab/quantize/levels.h"

namespace lowbit {

/// Encodes a row with the scales, near the format's own choice, that give the least squared error when each weight's
/// counts by its `importance`. The codes are left for the caller to choose again.
void search_scales(const Rounding& rounding, const Levels& levels, std::span<const float> values,
                   std::span<const float> importance, std::byte* row);

}  // namespace lowbit
