#pragma once

#include <cstddef>

#include "layout/layout.h"

/// Writes one row's group into a tile, or reads it back. `row` counts from the first row of the tile.
namespace lowbit {

void pack_group(const Layout& layout, const Group& group, size_t row, std::byte* tile);
void unpack_group(const Layout& layout, const std::byte* tile, size_t row, Group& group);

/// Copies a whole row of `inputs` floats into a strip, or out of it, bit for bit. `row` counts within the strip.
void pack_floats(const Layout& layout, const std::byte* elements, size_t inputs, size_t row, std::byte* strip);
void unpack_floats(const Layout& layout, const std::byte* strip, size_t inputs, size_t row, std::byte* elements);

}  // namespace lowbit
