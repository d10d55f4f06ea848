#pragma once

#include <cstddef>
#include <span>

#include "formats/rounding.h"
#include "lab/quantize/levels.h"

namespace lowbit {

/// Encodes a row with the scales, near the format's own choice, that minimize sum(importance[i] * error[i]^2), as with
/// an imatrix in llama.cpp. The caller is expected to choose the codes again.
void search_scales(const Rounding& rounding, const Levels& levels, std::span<const float> values,
                   std::span<const float> importance, std::byte* row);

}  // namespace lowbit
