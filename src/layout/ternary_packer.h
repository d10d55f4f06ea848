#pragma once

#include <cstddef>

#include "layout/layout.h"

/// Packing rows of trits. A plain row is an f32 scale and then a byte per weight: 0, 1 or 2 for -1, 0 or +1.
/// What one row contributes to a tile of n rows depends on the encoding's packing:
///
///     codes     32 trits as 2-bit codes, in two words laid out as an integer encoding's plane
///     planes    32 trits as two words: bit i of the first says that trit i is not 0, and of the second that it is -1
///     pairs     16 nibbles 3 w0 + w1 + 4, in 8 bytes, low nibble first
///     triples   8 nibbles |9 w0 + 3 w1 + w2| in 4 bytes, and a byte whose bit j says that triple j is negative
///
/// Words are interleaved across the n rows a word at a time, and bytes a byte at a time.
namespace lowbit {

void pack_trits(const Layout& layout, const std::byte* plain, size_t inputs, size_t row, std::byte* strip);
void unpack_trits(const Layout& layout, const std::byte* strip, size_t inputs, size_t row, std::byte* plain);

}  // namespace lowbit
