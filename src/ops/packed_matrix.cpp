#include "ops/packed_matrix.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "layout/group.h"
#include "layout/packer.h"
#include "layout/ternary_packer.h"

namespace lowbit {

bool pack_row(const PackedMatrix& matrix, size_t row, const std::byte* blocks, std::byte* tiles) {
  const Format& format = *matrix.format;
  const Layout& layout = matrix.layout;
  std::byte* tile = tiles + row / layout.tile_rows * layout.strip_bytes(matrix.inputs);
  const size_t row_in_tile = row % layout.tile_rows;
  if (format.lower == nullptr) {
    (format.is_float() ? pack_floats : pack_trits)(layout, blocks, matrix.inputs, row_in_tile, tile);
    return true;
  }
  // A bf16 is the upper half of an f32.
  float row_scale = 0;
  std::memcpy(reinterpret_cast<std::byte*>(&row_scale + 1) - format.row_header_bytes, blocks, format.row_header_bytes);
  std::memcpy(tile + row_in_tile * format.row_header_bytes, blocks, format.row_header_bytes);
  blocks += format.row_header_bytes;
  tile += layout.tiles_at();

  bool finite = std::isfinite(row_scale);
  const size_t tile_bytes = layout.tile_bytes();
  Group group{};
  for (size_t done = 0; done < matrix.inputs; done += format.block_values) {
    format.lower(blocks, group);
    finite &= is_finite(*layout.encoding, group);
    pack_group(layout, group, row_in_tile, tile);
    blocks += format.block_bytes;
    tile += tile_bytes;
  }
  return finite;
}

void PackedMatrix::unpack_row(size_t row, std::byte* blocks) const {
  const std::byte* tile = strip(row / layout.tile_rows);
  const size_t row_in_tile = row % layout.tile_rows;
  if (format->is_float()) return unpack_floats(layout, tile, inputs, row_in_tile, blocks);
  if (format->is_ternary()) return unpack_trits(layout, tile, inputs, row_in_tile, blocks);
  std::memcpy(blocks, tile + row_in_tile * format->row_header_bytes, format->row_header_bytes);
  blocks += format->row_header_bytes;
  tile += layout.tiles_at();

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
  for (size_t i = 0; i < inputs && channel_scales; ++i) values[i] *= (*channel_scales)[i];
}

}  // namespace lowbit
