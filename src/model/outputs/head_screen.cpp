#include "model/outputs/head_screen.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "formats/magnitude.h"

namespace lowbit {

size_t rescored_rows(size_t vocabulary) {
  return std::min(vocabulary, std::max<size_t>(256, vocabulary / 512));
}

void check_coarser(const PackedMatrix& copy, const PackedMatrix& head) {
  const auto row_bytes = [](const PackedMatrix& matrix) {
    return matrix.layout.strip_bytes(matrix.inputs) / matrix.layout.tile_rows;
  };
  if (row_bytes(copy) < row_bytes(head)) return;
  fail(
      "a row of the head takes {} bytes in {} and would take {} in {}, so screening saves nothing; leave out "
      "--screen-head or name a smaller format",
      row_bytes(head), head.format->name, row_bytes(copy), copy.format->name);
}

void quantize_head_copy(const PackedMatrix& head, const PackedMatrix& copy, std::byte* tiles, ThreadPool& pool) {
  const Format& format = *copy.format;
  const size_t height = copy.layout.tile_rows;
  pool.for_ranges(copy.strips(), [&](size_t begin, size_t end, int /*worker*/) {
    // Zeros fill a short last block, so any format fits.
    std::vector<float> values(round_up(head.inputs, format.block_values));
    std::vector<std::byte> blocks(format.bytes_for(values.size()));
    for (size_t row = begin * height; row < std::min(end * height, head.outputs); ++row) {
      head.decode_row(row, values.data());
      if (!std::isfinite(largest_magnitude(values.data(), values.size()))) {
        fail("row {} of the head holds a NaN or an infinity; the checkpoint is damaged, so download it again", row);
      }
      format.encode(values.data(), values.size(), blocks.data());
      pack_row(copy, row, blocks.data(), tiles);
    }
  });
}

}  // namespace lowbit
