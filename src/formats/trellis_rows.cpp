#include "formats/trellis_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/float16.h"
#include "base/hadamard.h"
#include "base/memory.h"
#include "formats/catalog.h"
#include "formats/magnitude.h"
#include "formats/trellis_search.h"
#include "layout/packer.h"

namespace lowbit {
namespace {

/// A bent function of the position: its own transform is flat, so a constant block does not become a spike.
constexpr auto kBlockSigns = [] {
  std::array<float, kRotatedBlock> signs{};
  for (unsigned i = 0; i < signs.size(); ++i) signs[i] = std::popcount(i >> 3 & i & 7) % 2 == 0 ? 1 : -1;
  return signs;
}();

void flip_signs(std::span<float> values) {
  for (size_t first = 0; first < values.size(); first += kRotatedBlock) {
    for (size_t i = 0; i < kRotatedBlock; ++i) values[first + i] *= kBlockSigns[i];
  }
}

/// A block has the bytes of a tile of one row.
template <const Format& kFormat>
void lower_trellis(const std::byte* block, Group& group) {
  unpack_group({kFormat.encoding, 1}, block, 0, group);
}

template <const Format& kFormat>
void raise_trellis(const Group& group, std::byte* block) {
  pack_group({kFormat.encoding, 1}, group, 0, block);
}

void decode_trellis_row(const Format& format, const std::byte* row, size_t count, float* values) {
  uint16_t scale = 0;
  std::memcpy(&scale, row, sizeof scale);
  std::vector<uint8_t> codes(round_up(count, kRotatedBlock));
  Group group;
  for (size_t block = 0; block < codes.size() / kRotatedBlock; ++block) {
    format.lower(row + sizeof scale + block * format.block_bytes, group);
    std::copy_n(group.codes, kRotatedBlock, &codes[block * kRotatedBlock]);
  }
  std::vector<int8_t> integers(codes.size());
  decode_trellis(format.encoding->trellis, codes.data(), codes.size(), integers.data());
  // Rotating integers is exact, so only the last product rounds.
  std::vector<float> plain(integers.begin(), integers.end());
  hadamard_rotate(plain, kRotatedBlock);
  flip_signs(plain);
  for (size_t i = 0; i < count; ++i) values[i] = plain[i] * bf16_to_f32(scale);
}

/// `rotated` is in units of the row's scale.
std::vector<uint8_t> search_row(TrellisSearch& search, size_t lag, std::span<const float> rotated) {
  std::vector<uint8_t> indices(rotated.size());
  for (size_t lane = 0; lane < lag; ++lane) {
    TrellisSearch::Window window;
    for (size_t i = lane; i < rotated.size();) {
      const size_t left = ceil_div(rotated.size() - i, lag);
      window.steps = std::min(left, TrellisSearch::kWindow);
      for (size_t t = 0; t < window.steps; ++t) window.targets[t] = rotated[i + t * lag];
      for (const TrellisSearch::Step& step : search.search(window).first(TrellisSearch::committed(left))) {
        indices[i] = step.index;
        window.state = step.state;
        i += lag;
      }
    }
  }
  return indices;
}

void encode_trellis_row(const Format& format, TrellisSearch& search, std::span<const float> values, std::byte* row) {
  const Trellis& trellis = format.encoding->trellis;
  const float largest = largest_magnitude(values.data(), values.size());
  std::vector<float> rotated(round_up(values.size(), kRotatedBlock));
  for (size_t i = 0; i < values.size() && largest != 0; ++i) rotated[i] = values[i] / largest;
  rotate_blocks(rotated);
  const float scale = trellis_scale(trellis, rotated, largest);
  for (float& value : rotated) value = scale != 0 ? value * (largest / scale) : 0;
  write_trellis_row(format, scale, search_row(search, trellis.lag(), rotated), row);
}

template <const Format& kFormat>
consteval Format trellis_format(std::string_view name, const Encoding& encoding, const Format& fallback) noexcept {
  return {.name = name,
          .gguf_type = std::nullopt,
          .block_values = kRotatedBlock,
          .block_bytes = kRotatedBlock * encoding.trellis.bits / 8,
          .encoding = &encoding,
          .decode = [](const std::byte* row, size_t count,
                       float* values) { decode_trellis_row(kFormat, row, count, values); },
          .encode =
              [](const float* values, size_t count, std::byte* row) {
                thread_local const auto search = std::make_unique<TrellisSearch>(kFormat.encoding->trellis);
                encode_trellis_row(kFormat, *search, {values, count}, row);
              },
          .lower = lower_trellis<kFormat>,
          .raise = raise_trellis<kFormat>,
          .fallback = &fallback,
          .row_header_bytes = sizeof(uint16_t)};
}

}  // namespace

void rotate_blocks(std::span<float> values) {
  flip_signs(values);
  hadamard_rotate(values, kRotatedBlock);
}

/// A huge weight makes its whole block large. The scale then grows for as long as that clips less than it adds to the
/// others' errors.
float trellis_scale(const Trellis& trellis, std::span<const float> rotated, float factor) {
  constexpr double kGrowth = 1.05;
  // No decoded value is above 512 scales, so this one keeps them finite.
  constexpr double kLargestScale = 0x1.fep118;
  double squares = 0;
  for (const double value : rotated) squares += value * value;
  if (squares == 0) return 0;
  const double normal = std::sqrt(squares / static_cast<double>(rotated.size())) / trellis.deviation;
  const double normal_error = 1.5 * squares / (1 << 2 * trellis.bits);
  const auto error_at = [&](double scale) {
    const double reach = -scale * trellis.levels[0];
    double error = normal_error * (scale / normal) * (scale / normal);
    for (const double value : rotated) {
      const double clipped = std::max(std::abs(value) - reach, 0.0);
      error += clipped * clipped;
    }
    return error;
  };
  double scale = normal;
  while (error_at(scale * kGrowth) < error_at(scale)) scale *= kGrowth;
  return bf16_to_f32(f32_to_bf16(static_cast<float>(std::min(scale * factor, kLargestScale))));
}

void write_trellis_row(const Format& format, float scale, std::span<const uint8_t> indices, std::byte* row) {
  const uint16_t bits = f32_to_bf16(scale);
  std::memcpy(row, &bits, sizeof bits);
  std::vector<uint8_t> codes(indices.size());
  encode_trellis(format.encoding->trellis, indices.data(), indices.size(), codes.data());
  Group group{};
  for (size_t block = 0; block < codes.size() / kRotatedBlock; ++block) {
    std::copy_n(&codes[block * kRotatedBlock], kRotatedBlock, group.codes);
    format.raise(group, row + sizeof bits + block * format.block_bytes);
  }
}

namespace formats {

constinit const Format kTrellis2 = trellis_format<kTrellis2>("trellis2", encodings::kTrellis2, kIQ4_NL);
constinit const Format kTrellis3 = trellis_format<kTrellis3>("trellis3", encodings::kTrellis3, kIQ4_NL);
constinit const Format kTrellis4 = trellis_format<kTrellis4>("trellis4", encodings::kTrellis4, kIQ4_NL);
constinit const Format kTrellis5 = trellis_format<kTrellis5>("trellis5", encodings::kTrellis5, kQ5_0);

}  // namespace formats

}  // namespace lowbit
