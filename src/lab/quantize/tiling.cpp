#include "lab/quantize/tiling.h"

#include <algorithm>
#include <bit>

namespace lowbit {
namespace {

constexpr float kLargestInteger = 7;

int round_to_int4(float value, float scale) {
  if (scale == 0) return 0;
  // Floats of this size are integers, so adding and subtracting it rounds to nearest even.
  constexpr float kWhole = 0x1.8p23F;
  const auto integer = static_cast<int>((value / scale + kWhole) - kWhole);
  // Only a denormal scale is coarse enough to leave the range.
  return std::clamp(integer, -7, 7);
}

}  // namespace

const char* name_of(Tiling::Order order) {
  return order == Tiling::Order::nk ? "nk" : "kn";
}

const char* name_of(Tiling::Nibble nibble) {
  return nibble == Tiling::Nibble::low ? "low" : "high";
}

const char* name_of(Tiling::Codes codes) {
  return codes == Tiling::Codes::offset ? "offset" : "signed";
}

std::string scale_name(const Tiling& tiling) {
  if (tiling.scale == Tiling::Scale::group) return std::to_string(tiling.group);
  return tiling.scale == Tiling::Scale::tensor ? "tensor" : "row";
}

float int4_scale(std::span<const float> values) {
  // As integers, magnitudes keep their order and compare faster.
  uint32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<uint32_t>(value) & 0x7FFFFFFF);
  return std::bit_cast<float>(largest) / kLargestInteger;
}

void clear_strip(const Tiling& tiling, std::span<uint8_t> strip) {
  std::fill(strip.begin(), strip.end(), static_cast<uint8_t>(tiling.code(0) * 0x11));
}

void tile_row(const Tiling& tiling, std::span<const float> values, std::span<const float> scales, size_t row,
              std::span<uint8_t> strip) {
  const size_t group = tiling.columns_per_scale(values.size());
  uint8_t* tile = strip.data();
  size_t column = 0;
  for (size_t index = 0; index < scales.size(); ++index) {
    for (const float value : values.subspan(index * group, std::min(group, values.size() - index * group))) {
      const auto [byte, shift] = tiling.place(row, column);
      tile[byte] = (tile[byte] & ~(15 << shift)) | tiling.code(round_to_int4(value, scales[index])) << shift;
      if (++column == tiling.columns) {
        column = 0;
        tile += tiling.tile_bytes();
      }
    }
  }
}

}  // namespace lowbit
