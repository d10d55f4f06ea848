// Formats for models that were trained with weights of -1, 0 and +1, or of -1 and +1. Their encoders accept any
// weights, but only such models keep their quality.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/float16.h"
#include "formats/block.h"
#include "formats/bounded.h"
#include "formats/catalog.h"

namespace lowbit::formats {
namespace {

/// The code 0, 1 or 2 for the nearest of -1, 0 and +1, with ties away from zero.
uint8_t nearest_code(float value, float inverse_scale) {
  const float steps = value * inverse_scale;
  return 1 + (steps >= 0.5F ? 1 : 0) - (steps <= -0.5F ? 1 : 0);
}

template <size_t kValues>
void round_to_trits(const float* values, Group& group) {
  const Bounded<kValues> bounded(values, kLargestF16);
  const float inverse = inverse_or_zero(bounded.magnitude());
  for (size_t i = 0; i < kValues; ++i) group.codes[i] = nearest_code(bounded.data()[i], inverse);
  group.scale = f32_to_f16(bounded.magnitude());
}

void round_to_signs(const float* values, Group& group) {
  constexpr size_t kValues = encodings::kSign.group;
  const Bounded<kValues> bounded(values, kLargestF16);
  float sum = 0;
  for (size_t i = 0; i < kValues; ++i) {
    sum += std::abs(bounded.data()[i]);
    group.codes[i] = bounded.data()[i] >= 0 ? 1 : 0;
  }
  group.scale = f32_to_f16(std::min(sum / kValues, kLargestF16));
}

/// `kRun` bytes that each hold `kDigits` codes, a run apart, as a base-3 fraction of 256. Multiplying by three, modulo
/// 256, brings the next digit to the front.
template <size_t kFirst, size_t kRun, size_t kDigits>
struct Base3 {
  static constexpr size_t kBytes = kRun;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t digit = 0, power = 1; digit < kDigits; ++digit, power *= 3) {
      for (size_t i = 0; i < kRun; ++i) {
        group.codes[kFirst + digit * kRun + i] = 3 * static_cast<uint8_t>(bytes[i] * power) >> 8;
      }
    }
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    for (size_t i = 0; i < kRun; ++i) {
      int number = 0;
      for (size_t digit = 0; digit < 5; ++digit) {
        number = 3 * number + (digit < kDigits ? group.codes[kFirst + digit * kRun + i] : 0);
      }
      bytes[i] = (number * 256 + 242) / 243;
    }
  }
};

/// I2_S's 128 codes, highest bits first. Their scale belongs to the whole tensor, so here it is 1.
struct UnscaledCodes {
  static constexpr size_t kBytes = 32;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t slot = 0; slot < 4; ++slot) {
      for (size_t i = 0; i < kBytes; ++i) group.codes[slot * kBytes + i] = bytes[i] >> (6 - 2 * slot) & 3;
    }
    group.scale = f32_to_f16(1);
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    const uint8_t* codes = group.codes;
    for (size_t i = 0; i < kBytes; ++i)
      bytes[i] = codes[i] << 6 | codes[32 + i] << 4 | codes[64 + i] << 2 | codes[96 + i];
  }
};

template <size_t kValues, size_t kBits, size_t kRun>
using Codes = Plane<kCodes, PlaneShape{.count = kValues, .bits = kBits, .run = kRun}>;

using Tq1Block = Block<encodings::kInt2By256, Base3<0, 32, 5>, Base3<160, 16, 5>, Base3<240, 4, 4>, Scale>;
using Tq2Block = Block<encodings::kInt2By256, Codes<256, 2, 32>, Scale>;
using Q1Block = Block<encodings::kSign, Scale, Codes<128, 1, 1>>;
using Q2Block = Block<encodings::kInt2By64, Scale, Codes<64, 2, 1>>;
using LongQ2Block = Block<encodings::kInt2By128, Scale, Codes<128, 2, 1>>;
using Ptq1Block = Block<encodings::kInt2By128, Base3<0, 16, 5>, Base3<80, 8, 5>, Base3<120, 2, 4>, Scale>;
using I2Block = Block<encodings::kInt2By128, UnscaledCodes>;

consteval Format with_trailer(Format format, size_t bytes) noexcept {
  format.tensor_trailer_bytes = bytes;
  return format;
}

void decode_row(const std::byte* row, size_t count, float* values) {
  float scale = 0;
  std::memcpy(&scale, row, sizeof scale);
  for (size_t i = 0; i < count; ++i)
    values[i] = scale * static_cast<float>(static_cast<int>(row[sizeof scale + i]) - 1);
}

void encode_row(const float* values, size_t count, std::byte* row) {
  const float largest = largest_magnitude(values, count);
  std::memcpy(row, &largest, sizeof largest);
  const float inverse = inverse_or_zero(largest);
  for (size_t i = 0; i < count; ++i) row[sizeof largest + i] = std::byte{nearest_code(values[i], inverse)};
}

}  // namespace

constinit const Format kTQ1_0 = block_format<Tq1Block, round_to_trits<256>>("tq1_0", 34);
constinit const Format kTQ2_0 = block_format<Tq2Block, round_to_trits<256>>("tq2_0", 35);
constinit const Format kQ1_0 = block_format<Q1Block, round_to_signs>("q1_0", 41);
constinit const Format kQ2_0 = block_format<Q2Block, round_to_trits<64>>("q2_0", 42);
constinit const Format kQ2_0By128 = block_format<LongQ2Block, round_to_trits<128>>("q2_0_g128", 42);
constinit const Format kPQ2_0 = block_format<LongQ2Block, round_to_trits<128>>("pq2_0", 142);
constinit const Format kPTQ1_0 = block_format<Ptq1Block, round_to_trits<128>>("ptq1_0", 143);
/// The trailer is an f32 scale and 28 bytes of padding.
constinit const Format kI2_S = with_trailer(block_format<I2Block, round_to_trits<128>>("i2_s", 36), 32);

/// The plain rows of layout/ternary_packer.h, which every ternary matrix with one scale per row is lowered to.
constinit const Format kTernary{.name = "ternary",
                                .gguf_type = std::nullopt,
                                .block_values = 1,
                                .block_bytes = 1,
                                .encoding = &encodings::kTritCodes,
                                .decode = decode_row,
                                .encode = encode_row,
                                .lower = nullptr,
                                .raise = nullptr,
                                .fallback = nullptr,
                                .row_header_bytes = sizeof(float)};

}  // namespace lowbit::formats
