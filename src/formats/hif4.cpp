// HiF4: 64 sign-magnitude elements, an E6M2 scale, a doubling bit for each 8 elements and another for each 4.
// Blocks have the bytes of Huawei's AMCT, and are rounded as the format's authors round them.

#include "base/float16.h"
#include "formats/block.h"
#include "formats/bounded.h"
#include "formats/catalog.h"
#include "formats/minifloat_rounding.h"

namespace lowbit::formats {
namespace {

constexpr int kValues = 64;
constexpr int kZero = encodings::kHif4.codes.zero;

/// The scale, then 8 bits that each double eight elements, then 16 bits that each double four, from bit 7 down.
struct Scales {
  static constexpr size_t kBytes = 4;

  static void lower(const uint8_t* bytes, Group& group) {
    const uint32_t of_fours = bytes[2] << 8 | bytes[3];
    group.scale = uint32_t{bytes[0]} << 24;
    for (int i = 0; i < 8; ++i) {
      const uint32_t pair = of_fours >> (14 - 2 * i);
      group.scale |= ((bytes[1] >> (7 - i) & 1) | (pair & 2) | (pair & 1) << 2) << (3 * i);
    }
  }

  static void raise(const Group& group, uint8_t* bytes) {
    uint32_t of_eights = 0;
    uint32_t of_fours = 0;
    for (int i = 0; i < 8; ++i) {
      const uint32_t bits = group.scale >> (3 * i);
      of_eights = of_eights << 1 | (bits & 1);
      of_fours = of_fours << 2 | (bits & 2) | (bits >> 2 & 1);
    }
    bytes[0] = group.scale >> 24;
    bytes[1] = of_eights;
    bytes[2] = of_fours >> 8;
    bytes[3] = of_fours;
  }
};

/// Two consecutive elements share a byte. A negative zero lowers to zero.
struct Elements {
  static constexpr size_t kBytes = kValues / 2;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    const auto code = [](uint8_t nibble) -> uint8_t { return nibble < 8 ? kZero + nibble : kZero + 8 - nibble; };
    for (size_t i = 0; i < kBytes; ++i) {
      group.codes[2 * i] = code(bytes[i] & 15);
      group.codes[2 * i + 1] = code(bytes[i] >> 4);
    }
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    const auto nibble = [](uint8_t code) -> uint8_t { return code >= kZero ? code - kZero : (kZero + 8 - code) & 15; };
    for (size_t i = 0; i < kBytes; ++i) bytes[i] = nibble(group.codes[2 * i]) | nibble(group.codes[2 * i + 1]) << 4;
  }
};

float round_to_bf16(float value) {
  return bf16_to_f32(f32_to_bf16(value));
}

/// The E6M2 code of largest / 7. The format defines 1/7 as a bf16, and rounds the product to bf16 first.
uint8_t scale_for(float largest) {
  const float ideal = std::clamp(round_to_bf16(largest * 0.142578125F), e6m2_value(0), e6m2_value(0xFE));
  const auto above_least = std::bit_cast<int32_t>(ideal) - std::bit_cast<int32_t>(e6m2_value(0));
  return (above_least + (1 << 20) - 1 + (above_least >> 21 & 1)) >> 21;
}

void round_unit(const float* values, Group& __restrict group) {
  const Bounded<kValues> bounded(values, 0x1p20F);
  const float* __restrict x = bounded.data();
  const uint8_t scale = scale_for(bounded.magnitude());
  const float inverse = round_to_bf16(1 / e6m2_value(scale));
  group.scale = uint32_t{scale} << 24;

  float to_quarters[kValues];
  for (int first = 0; first < kValues; first += 8) {
    const float peaks[] = {largest_magnitude(x + first, 4) * inverse, largest_magnitude(x + first + 4, 4) * inverse};
    const int both = std::max(peaks[0], peaks[1]) >= 4 ? 1 : 0;
    group.scale |= both << (first / 8 * 3);
    for (int quad = 0; quad < 2; ++quad) {
      const int own = peaks[quad] >= static_cast<float>(2 << both) ? 1 : 0;
      group.scale |= own << (first / 8 * 3 + 1 + quad);
      std::fill_n(to_quarters + first + 4 * quad, 4, inverse * static_cast<float>(4 >> (both + own)));
    }
  }
  for (int i = 0; i < kValues; ++i) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and the rounding that defines the format.
    const int32_t magnitude = std::min(static_cast<int32_t>(std::abs(x[i]) * to_quarters[i] + 0.5F), 7);
    group.codes[i] = kZero + (magnitude ^ sign_mask(x[i])) - sign_mask(x[i]);
  }
}

}  // namespace

constinit const Format kHif4 =
    padding_rows(block_format<Block<encodings::kHif4, Scales, Elements>, round_unit>("hif4", std::nullopt));

}  // namespace lowbit::formats
