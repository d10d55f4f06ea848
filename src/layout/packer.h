#pragma once

#include <cstddef>

#include "layout/layout.h"

/// The one packer, and its inverse. `row` counts from the start of the tile or strip.
namespace lowbit {

void pack_group(const Layout& layout, const Group& group, size_t row, std::byte* tile);
void unpack_group(const Layout& layout, const std::byte* tile, size_t row, Group& group);

/// Float encodings move whole rows of `inputs` elements, bit for bit.
void pack_floats(const Layout& layout, const std::byte* elements, size_t inputs, size_t row, std::byte* strip);
void unpack_floats(const Layout& layout, const std::byte* strip, size_t inputs, size_t row, std::byte* elements);

}  // namespace lowbit
