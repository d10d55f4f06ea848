#pragma once

#include <memory>
#include <span>

#include "base/mapped_file.h"
#include "formats/format.h"

namespace lowbit {

/// An embedding table that is read where it lies in its checkpoint, because it is large and a step needs only a few
/// rows.
struct MappedTable {
  /// Gives the values that the row would have in `format`. An Error if the file has been written to.
  void decode_row(size_t row, float* values) const;

  std::shared_ptr<const MappedFile> file;
  std::span<const std::byte> rows;
  const Format* stored_format;
  /// It has no scale for a whole tensor, so a row can be rounded to it alone.
  const Format* format;
  size_t columns;
};

}  // namespace lowbit
