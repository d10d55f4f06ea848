#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "formats/format.h"
#include "layout/layout.h"
#include "ops/input_rotation.h"

namespace lowbit {

/// A factor for each input channel; null for none. Matrices that have the same object also share their prepared input.
using ChannelScales = std::shared_ptr<const std::vector<float>>;

/// A view of weights, [outputs, inputs], in tile order. `format` is the block format that they were packed from.
struct PackedMatrix {
  const Format* format = nullptr;
  Layout layout{};
  size_t outputs = 0;
  size_t inputs = 0;
  const std::byte* tiles = nullptr;
  /// If it is set, the tiles and `decode_row` hold W Rᵀ, and a Multiplier feeds them R x.
  std::shared_ptr<const InputRotation> rotation{};
  /// A weight is the stored one times its column's scale. `decode_row` applies that to the weights, and a product to x.
  ChannelScales channel_scales{};

  size_t bytes() const { return layout.bytes(outputs, inputs); }
  size_t strips() const { return layout.strips(outputs); }
  const std::byte* strip(size_t index) const { return tiles + index * layout.strip_bytes(inputs); }

  /// Restores a row's blocks, byte for byte as they were before packing.
  void unpack_row(size_t row, std::byte* blocks) const;
  void decode_row(size_t row, float* values) const;
};

/// Packs one row, given as blocks of the matrix's format, into `tiles`, a writable pointer to `matrix.tiles`. Returns
/// false if a scale or a minifloat is NaN or infinite, which a kernel might read as a finite number.
bool pack_row(const PackedMatrix& matrix, size_t row, const std::byte* blocks, std::byte* tiles);

}  // namespace lowbit
