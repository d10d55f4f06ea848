#include "io/ternary_rows.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <vector>

#include "base/float16.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

constexpr uint8_t kZeroTrit = 1;

/// Every block with a nonzero trit must have the same positive scale, and every other block the scale 0, which is
/// what the formats' encoders give. I2_S's blocks have no scale, and run on across rows.
std::optional<float> read_blocks(const Tensor& tensor, size_t row, std::span<uint8_t> codes) {
  const Format& format = *tensor.format;
  const bool unscaled = format.tensor_trailer_bytes != 0;
  const bool signs = format.encoding == &encodings::kSign;
  uint16_t row_scale = 0;
  Group group;
  for (size_t done = 0; done < codes.size();) {
    const size_t at = row * codes.size() + done;
    format.lower(tensor.bytes.data() + at / format.block_values * format.block_bytes, group);
    const uint8_t* from = group.codes + at % format.block_values;
    const size_t count = std::min(format.block_values - at % format.block_values, codes.size() - done);
    uint8_t* to = &codes[done];
    uint8_t lowest = kZeroTrit;
    uint8_t highest = kZeroTrit;
    for (size_t i = 0; i < count; ++i) {
      to[i] = signs ? from[i] << 1 : from[i];
      lowest = std::min(lowest, to[i]);
      highest = std::max(highest, to[i]);
    }
    done += count;
    if (highest > 2) return std::nullopt;
    if (unscaled) continue;
    if ((lowest == highest) != (group.scale == 0)) return std::nullopt;
    if (row_scale == 0) row_scale = group.scale;
    if (group.scale != 0 && group.scale != row_scale) return std::nullopt;
  }
  if (unscaled) return 1;
  const float scale = f16_to_f32(row_scale);
  return std::signbit(scale) ? std::nullopt : std::optional(scale);
}

std::vector<float> decode_row(const Tensor& tensor, size_t row) {
  std::vector<float> values(tensor.shape[1]);
  tensor.format->decode(&tensor.bytes[row * tensor.format->bytes_for(values.size())], values.size(), values.data());
  return values;
}

uint8_t code_of(float value, float threshold) {
  return kZeroTrit + (value > threshold ? 1 : 0) - (value < -threshold ? 1 : 0);
}

std::optional<float> read_floats(const Tensor& tensor, size_t row, std::span<uint8_t> codes) {
  const std::vector<float> values = decode_row(tensor, row);
  const auto first = std::ranges::find_if(values, [](float value) { return value != 0; });
  const float scale = first == values.end() ? 0 : std::abs(*first);
  int strays = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    codes[i] = code_of(values[i], 0);
    strays += static_cast<int>(values[i] != 0) & static_cast<int>(std::abs(values[i]) != scale);
  }
  return strays == 0 ? std::optional(scale) : std::nullopt;
}

std::optional<float> read_packed(const Tensor& tensor, size_t row, std::span<uint8_t> codes) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(&tensor.bytes[row % tensor.shape[0] * codes.size()]);
  const int shift = 2 * static_cast<int>(row / tensor.shape[0]);
  uint8_t highest = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    codes[i] = bytes[i] >> shift & 3;
    highest = std::max(highest, codes[i]);
  }
  return highest <= 2 ? std::optional(1.0F) : std::nullopt;
}

/// A half rounds to even, which is 0.
void round_floats(const Tensor& tensor, size_t row, float to_trit, std::span<uint8_t> codes) {
  const std::vector<float> values = decode_row(tensor, row);
  for (size_t i = 0; i < values.size(); ++i) codes[i] = code_of(values[i] * to_trit, 0.5F);
}

}  // namespace

TernaryRows TernaryRows::stored(const Tensor& tensor, float scale) {
  if (const size_t trailer = tensor.format->tensor_trailer_bytes; trailer != 0) {
    float own = 0;
    std::memcpy(&own, tensor.bytes.last(trailer).data(), sizeof own);
    scale *= own;
  }
  return {tensor, tensor.format->is_float() ? Storage::floats : Storage::blocks, scale};
}

TernaryRows TernaryRows::packed(const Tensor& tensor, float scale) {
  return {tensor, Storage::packed, scale};
}

TernaryRows TernaryRows::rounded(const Tensor& tensor, float mean_magnitude) {
  return {tensor, Storage::master, 1 / std::max(mean_magnitude, 1e-5F)};
}

bool TernaryRows::read(size_t row, std::span<std::byte> plain) const {
  const std::span codes(reinterpret_cast<uint8_t*>(plain.data()) + sizeof(float), tensor_->shape[1]);
  std::optional<float> scale;
  if (storage_ == Storage::master) {
    round_floats(*tensor_, row, scale_, codes);
    scale = 1 / scale_;
  } else {
    const auto read_row = storage_ == Storage::blocks   ? read_blocks
                          : storage_ == Storage::floats ? read_floats
                                                        : read_packed;
    scale = read_row(*tensor_, row, codes);
    if (scale) *scale *= scale_;
  }
  if (!scale || !std::isfinite(*scale)) return false;
  std::memcpy(plain.data(), &*scale, sizeof(float));
  return true;
}

std::span<const std::byte> TernaryRows::bytes_under(size_t first_row, size_t rows) const {
  const size_t stored_rows = tensor_->shape[0];
  const size_t row_bytes = tensor_->bytes.size() / stored_rows;
  first_row %= stored_rows;
  return tensor_->bytes.subspan(first_row * row_bytes, std::min(rows, stored_rows - first_row) * row_bytes);
}

std::vector<std::byte> TernaryBlocks::raise(std::span<const std::byte> plain_rows) {
  const size_t size = format_.block_values;
  const size_t row_bytes = formats::kTernary.bytes_for(inputs_);
  std::vector<std::byte> blocks;
  for (size_t at = 0; at < plain_rows.size(); at += row_bytes) {
    float scale = 0;
    std::memcpy(&scale, &plain_rows[at], sizeof scale);
    for (auto trits = plain_rows.subspan(at + sizeof scale, inputs_); !trits.empty();) {
      const size_t count = std::min(size - filled_, trits.size());
      std::memcpy(group_.codes + filled_, trits.data(), count);
      trits = trits.subspan(count);
      filled_ = (filled_ + count) % size;
      if (filled_ != 0) continue;

      const std::span codes(group_.codes, size);
      const bool all_zero = std::ranges::all_of(codes, [](uint8_t code) { return code == kZeroTrit; });
      group_.scale = all_zero ? 0 : f32_to_f16(scale);
      if (format_.encoding == &encodings::kSign) {
        for (uint8_t& code : codes) code >>= 1;
      }
      blocks.resize(blocks.size() + format_.block_bytes);
      format_.raise(group_, &blocks[blocks.size() - format_.block_bytes]);
    }
  }
  return blocks;
}

}  // namespace lowbit
