#include "lab/quantize/rows_record.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "base/error.h"

namespace lowbit {

void RowsRecord::add(const EncodedRows& rows) {
  bytes_.push_back(rows.channel_scales ? std::byte{1} : std::byte{0});
  if (rows.channel_scales)
    std::ranges::copy(std::as_bytes(std::span(*rows.channel_scales)), std::back_inserter(bytes_));
  bytes_.insert(bytes_.end(), rows.bytes.begin(), rows.bytes.end());
}

std::span<const std::byte> RowsRecord::take_bytes(size_t size) {
  if (size > bytes_.size() - taken_)
    fail("the unfinished work beside the output is another release's; remove its .resume file");
  return bytes().subspan(std::exchange(taken_, taken_ + size), size);
}

EncodedRows RowsRecord::take(const Matrix& weights, const Format& format) {
  EncodedRows rows{&format, weights.columns};
  if (take_bytes(1)[0] != std::byte{0}) {
    std::vector<float> scales(weights.columns);
    std::ranges::copy(take_bytes(scales.size() * sizeof(float)), std::as_writable_bytes(std::span(scales)).begin());
    rows.channel_scales = std::make_shared<const std::vector<float>>(std::move(scales));
  }
  const std::span<const std::byte> encoded = take_bytes(weights.rows * rows.row_bytes());
  rows.bytes.assign(encoded.begin(), encoded.end());
  return rows;
}

}  // namespace lowbit
