#include "model/inputs/mapped_table.h"

#include <cmath>
#include <vector>

#include "formats/magnitude.h"

namespace lowbit {

void MappedTable::decode_row(size_t row, float* values) const {
  stored_format->decode(&rows[row * stored_format->bytes_for(columns)], columns, values);
  file->expect_unchanged();
  // A NaN is left to reach the logits, where it is reported.
  if (format == stored_format || !std::isfinite(largest_magnitude(values, columns))) return;
  std::vector<std::byte> blocks(format->bytes_for(columns));
  format->encode(values, columns, blocks.data());
  format->decode(blocks.data(), columns, values);
}

}  // namespace lowbit
