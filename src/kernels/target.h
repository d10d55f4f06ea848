#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "layout/layout.h"

namespace lowbit {

/// An instruction set to pack weights for. It need not be in this build, nor run on this CPU.
struct Target {
  std::string_view name;
  size_t tile_rows;
};

std::span<const Target> all_targets();

/// An empty name or "auto" gives the best that this CPU runs. An unknown one is an Error that lists the known.
const Target& target_named(std::string_view name);

/// The layout in which the target's kernels want an encoding.
Layout target_layout(const Target& target, const Encoding& encoding);

}  // namespace lowbit
