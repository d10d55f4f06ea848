#pragma once

#include <cstddef>

#include "formats/format.h"
#include "layout/layout.h"

namespace lowbit {

/// A view of weights in tile order, which remembers the format that they were lowered from.
struct PackedMatrix {
  const Format* format = nullptr;
  Layout layout{};
  size_t outputs = 0;
  size_t inputs = 0;
  const std::byte* tiles = nullptr;

  size_t bytes() const { return layout.bytes(outputs, inputs); }
  size_t strips() const { return layout.strips(outputs); }
  const std::byte* strip(size_t index) const { return tiles + index * layout.strip_bytes(inputs); }

  /// Gives back a row's blocks, byte for byte as they were packed.
  void unpack_row(size_t row, std::byte* blocks) const;
  void decode_row(size_t row, float* values) const;
};

/// Packs one row, given as blocks of the matrix's format, into `tiles`, the writable memory that it views.
/// Returns false if a scale or a minifloat among them is NaN or infinite, which a kernel might take for a number.
bool pack_row(const PackedMatrix& matrix, size_t row, const std::byte* blocks, std::byte* tiles);

}  // namespace lowbit
