#include "formats/rounding.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "base/memory.h"
#include "layout/group.h"

namespace lowbit {
namespace {

constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

/// Encodes a row into a buffer that is valid until this thread's next call. Null if a value is not finite.
const std::byte* encode_finite(const Rounding& rounding, const float* values, size_t count) {
  if (!std::isfinite(largest_magnitude(values, count))) return nullptr;
  thread_local std::vector<std::byte> row;
  row.resize(std::max(row.size(), rounding.format->bytes_for(count)));
  rounding.encode(values, count, row.data());
  return row.data();
}

}  // namespace

Rounding Rounding::of_tensor(const Format& format, float largest) {
  return {&format, format.scales_whole_tensors() ? std::optional(format.row_scale.scale_for(largest)) : std::nullopt};
}

void Rounding::encode(const float* values, size_t count, std::byte* row) const {
  if (row_scale) return format->row_scale.encode(values, count, *row_scale, row);
  format->encode(values, count, row);
}

void Rounding::round(const float* values, size_t count, float* rounded) const {
  if (const std::byte* row = encode_finite(*this, values, count)) return format->decode(row, count, rounded);
  std::fill_n(rounded, count, kNotANumber);
}

bool Rounding::lowers_to_integers() const {
  const Encoding& encoding = *format->encoding;
  return encoding.element == Element::integer && !encoding.has_offset;
}

size_t Rounding::scale_span() const {
  const Encoding& encoding = *format->encoding;
  if (encoding.scale == ScaleType::none) return 0;
  return encoding.sub_group != 0 ? encoding.sub_group : lowbit::scale_span(encoding);
}

void Rounding::lower(const float* values, size_t count, float* integers, float* scales) const {
  const std::byte* block = encode_finite(*this, values, count);
  if (block == nullptr) {
    std::fill_n(integers, count, 0.0F);
    std::fill_n(scales, ceil_div(count, kLoweredSpan), kNotANumber);
    return;
  }
  float scale = 1;
  std::memcpy(&scale, block, format->row_header_bytes);
  block += format->row_header_bytes;
  Group group;
  float levels[kLargestGroup];
  for (size_t first = 0; first < count; first += format->block_values, block += format->block_bytes) {
    const size_t size = std::min(format->block_values, count - first);
    format->lower(block, group);
    decode_levels(*format->encoding, group, levels);
    std::copy_n(levels, size, integers + first);
    for (size_t at = 0; at < size; at += kLoweredSpan) {
      *scales++ = scale_offset_at(*format->encoding, group, static_cast<int>(at)).scale * scale;
    }
  }
}

}  // namespace lowbit
