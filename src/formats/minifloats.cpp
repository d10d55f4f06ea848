// Floats of one byte, cast directly or under a scale for each row.

#include "formats/catalog.h"
#include "formats/minifloat_rounding.h"
#include "formats/scaled_rows.h"

namespace lowbit::formats {
namespace {

constexpr auto kHif8InTiles = [] {
  std::array<uint8_t, 256> codes{};
  for (size_t in_tile = 0; in_tile < codes.size(); ++in_tile) codes[hif8_code(in_tile)] = in_tile;
  return codes;
}();

/// Blocks hold standard HiF8 codes, and Groups hold them in tile order; see `hif8_code`.
struct Hif8Bytes {
  static constexpr size_t kBytes = WholeBytes::kBytes;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t i = 0; i < kBytes; ++i) group.codes[i] = kHif8InTiles[bytes[i]];
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    for (size_t i = 0; i < kBytes; ++i) bytes[i] = hif8_code(group.codes[i]);
  }
};

constexpr uint8_t round_to_hif8_in_tiles(float value) {
  return kHif8InTiles[round_to_hif8(value)];
}

template <const Encoding& E, class Codes, auto round_one, int kTop>
struct Minifloats {
  static void round_under(const float* __restrict values, float scale, Group& __restrict group) {
    for (int i = 0; i < E.group; ++i) group.codes[i] = round_one(values[i] / scale);
  }

  using Bytes = Block<E, Codes>;
  using Scaled = ScaledRow<Bytes, round_under, kTop>;

  static constexpr Format direct(std::string_view name, std::optional<uint32_t> gguf_type = std::nullopt) noexcept {
    return padding_rows(block_format<Bytes, unscaled<round_under>>(name, gguf_type));
  }
};

using E4M3 = Minifloats<encodings::kE4M3, WholeBytes, round_to_minifloat<kE4M3Shape>, 448>;
using E5M2 = Minifloats<encodings::kE5M2, WholeBytes, round_to_minifloat<kE5M2Shape>, 57344>;
/// Rows are scaled to a maximum of 16, since HiF8 has three mantissa bits only below that.
using Hif8 = Minifloats<encodings::kHif8, Hif8Bytes, round_to_hif8_in_tiles, 16>;

}  // namespace

constinit const Format kE4M3 = E4M3::direct("e4m3", 43);
constinit const Format kE5M2 = E5M2::direct("e5m2");
constinit const Format kHif8 = Hif8::direct("hif8");
constinit const Format kE4M3Scaled = E4M3::Scaled::format("e4m3-scaled", encodings::kE4M3Rows);
constinit const Format kE5M2Scaled = E5M2::Scaled::format("e5m2-scaled", encodings::kE5M2Rows);
constinit const Format kHif8Scaled = Hif8::Scaled::format("hif8-scaled", encodings::kHif8Rows);

}  // namespace lowbit::formats
