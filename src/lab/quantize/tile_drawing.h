#pragma once

#include <string>

#include "lab/quantize/tiling.h"
#include "layout/layout.h"

/// Tables of where each weight of a tile lands, as lines that each end in a newline.
namespace lowbit {

std::string draw_tiling(const Tiling& tiling);

/// One of the engine's own tiles, with its scales. The places are found by watching the packer.
std::string draw_layout(const Layout& layout);

}  // namespace lowbit
