#pragma once

#include <cstring>

#include "formats/block.h"
#include "formats/bounded.h"

namespace lowbit::formats {

/// A row that is an f32 scale and then Blocks. `quantize(values, scale, group)` fills one group, given that scale.
template <class B, auto quantize, int kTop>
struct ScaledRow {
  static void encode_at(const float* values, size_t count, float scale, std::byte* row) {
    // A scale that was rounded up could take the very largest floats to infinity.
    scale = std::min(scale, 0x1.fffp127F / kTop);
    std::memcpy(row, &scale, sizeof scale);
    B::template encode<quantize>(values, count, row + sizeof scale, scale);
  }

  static void encode(const float* values, size_t count, std::byte* row) {
    encode_at(values, count, RowScale{.top = kTop}.scale_for(largest_magnitude(values, count)), row);
  }

  static void decode(const std::byte* row, size_t count, float* values) {
    float scale = 0;
    std::memcpy(&scale, row, sizeof scale);
    B::decode_scaled(row + sizeof scale, count, scale, values);
  }

  static constexpr Format format(std::string_view name, const Encoding& encoding,
                                 RowScale::Scope scope = RowScale::Scope::row) noexcept {
    return {.name = name,
            .gguf_type = std::nullopt,
            .block_values = B::kValues,
            .block_bytes = B::kBytes,
            .encoding = &encoding,
            .decode = decode,
            .encode = encode,
            .lower = B::lower,
            .raise = B::raise,
            .fallback = nullptr,
            .row_header_bytes = sizeof(float),
            .row_scale = {.top = kTop, .scope = scope, .encode = encode_at},
            .pads_rows = true};
  }
};

/// Adapts a ScaledRow's `quantize` to a format without a row scale.
template <auto quantize>
void unscaled(const float* values, Group& group) {
  quantize(values, 1.0F, group);
}

}  // namespace lowbit::formats
