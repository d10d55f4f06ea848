#include "ops/packed_matrix.h"

#include <vector>

#include "layout/packer.h"
#include "layout/ternary_packer.h"

namespace lowbit {

void pack_row(const PackedMatrix& matrix, size_t row, const std::byte* blocks, std::byte* tiles) {
  const Format& format = *matrix.format;
  const Layout& layout = matrix.layout;
  std::byte* tile = tiles + row / layout.tile_rows * layout.strip_bytes(matrix.inputs);
  const size_t row_in_tile = row % layout.tile_rows;
  if (format.is_float()) return pack_floats(layout, blocks, matrix.inputs, row_in_tile, tile);
  if (format.is_ternary()) return pack_trits(layout, blocks, matrix.inputs, row_in_tile, tile);

  const size_t tile_bytes = layout.tile_bytes();
  Group group{};
  for (size_t done = 0; done < matrix.inputs; done += format.block_values) {
    format.lower(blocks, group);
    pack_group(layout, group, row_in_tile, tile);
    blocks += format.block_bytes;
    tile += tile_bytes;
  }
}

void PackedMatrix::unpack_row(size_t row, std::byte* blocks) const {
  const std::byte* tile = strip(row / layout.tile_rows);
  const size_t row_in_tile = row % layout.tile_rows;
  if (format->is_float()) return unpack_floats(layout, tile, inputs, row_in_tile, blocks);
  if (format->is_ternary()) return unpack_trits(layout, tile, inputs, row_in_tile, blocks);

  const size_t tile_bytes = layout.tile_bytes();
  Group group{};
  for (size_t done = 0; done < inputs; done += format->block_values) {
    unpack_group(layout, tile, row_in_tile, group);
    format->raise(group, blocks);
    blocks += format->block_bytes;
    tile += tile_bytes;
  }
}

void PackedMatrix::decode_row(size_t row, float* values) const {
  std::vector<std::byte> blocks(format->bytes_for(inputs));
  unpack_row(row, blocks.data());
  format->decode(blocks.data(), inputs, values);
}

}  // namespace lowbit
