#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "lab/quantize/trial_tiles.h"

namespace lowbit {

/// The rows that one block was encoded to, in turn, as a record of the Journal.
class RowsRecord {
 public:
  RowsRecord() = default;
  explicit RowsRecord(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  void add(const EncodedRows& rows);
  /// The next rows that were added, which had this shape and format.
  EncodedRows take(const Matrix& weights, const Format& format);

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<const std::byte> take_bytes(size_t size);

  /// For each: a byte that is 1 if there are channel scales, any such scales, and the rows.
  std::vector<std::byte> bytes_;
  size_t taken_ = 0;
};

}  // namespace lowbit
