// OCP's MX formats: blocks of 32 elements that share a power-of-two scale.

#include "formats/block.h"
#include "formats/bounded.h"
#include "formats/catalog.h"
#include "formats/minifloat_rounding.h"

namespace lowbit::formats {
namespace {

constexpr size_t kValues = 32;

/// The scale is 2^(floor(log2(max |x|)) - kTopExponent), so the largest magnitude may be clipped.
template <auto round_one, int kTopExponent>
void round_block(const float* __restrict values, Group& __restrict group) {
  const int exponent = std::bit_cast<int32_t>(largest_magnitude(values, kValues)) >> 23;
  const int scale = std::max(std::min(exponent, 254) - kTopExponent, 0);
  const float inverse = power_of_two(127 - scale);
  for (size_t i = 0; i < kValues; ++i) group.codes[i] = round_one(values[i] * inverse);
  group.scale = scale;
}

constexpr uint8_t round_to_64ths(float value) {
  return round_to_integer<127>(value * 64) + 128;
}

template <const Encoding& E, class Elements, auto round_one, int kTopExponent>
consteval Format mx_format(std::string_view name, std::optional<uint32_t> gguf_type = std::nullopt) noexcept {
  using MxBlock = Block<E, Bits<&Group::scale, 1>, Elements>;
  return padding_rows(block_format<MxBlock, round_block<round_one, kTopExponent>>(name, gguf_type));
}

}  // namespace

constinit const Format kMxFp4 =
    mx_format<encodings::kMxFp4, SplitNibbles, round_to_minifloat<kE2M1Shape>, 2>("mxfp4", 39);
constinit const Format kMxFp8 = mx_format<encodings::kMxE4M3, WholeBytes, round_to_minifloat<kE4M3Shape>, 8>("mxfp8");
constinit const Format kMxFp8E5M2 =
    mx_format<encodings::kMxE5M2, WholeBytes, round_to_minifloat<kE5M2Shape>, 15>("mxfp8-e5m2");
constinit const Format kMxInt8 =
    mx_format<encodings::kMxInt8, SignedBytes<kCodes, kValues>, round_to_64ths, 0>("mxint8");

}  // namespace lowbit::formats
