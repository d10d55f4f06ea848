// NVIDIA's NVFP4: E2M1 elements, an E4M3 scale for each 16, and an f32 scale above those. Blocks are GGUF's, of 64, and
// the order of the arithmetic is torchao's.

#include "formats/catalog.h"
#include "formats/minifloat_rounding.h"
#include "formats/scaled_rows.h"

namespace lowbit::formats {
namespace {

constexpr int kSpan = 16;

void round_under(const float* __restrict values, float tensor_scale, Group& __restrict group) {
  constexpr float kLeastNormalScale = 0x1p-6F;
  group.scale = 0;
  for (int first = 0; first < encodings::kNvFp4.group; first += kSpan) {
    const float ideal = largest_magnitude(values + first, kSpan) / kE2M1Shape.largest() / tensor_scale;
    const int scale = round_to_minifloat<kE4M3Shape>(std::max(kLeastNormalScale, ideal));
    const float inverse = 1 / tensor_scale / kE4M3Shape.magnitude(scale);
#pragma GCC unroll 1
    for (int i = first; i < first + kSpan; ++i) group.codes[i] = round_to_minifloat<kE2M1Shape>(values[i] * inverse);
    group.scale |= scale << (first / kSpan * 8);
  }
}

using Nibbles = Plane<kCodes, PlaneShape{.count = 64, .bits = 4, .run = 8}>;
using NvBlock = Block<encodings::kNvFp4, Bits<&Group::scale, 4>, Nibbles>;
using Scaled = ScaledRow<NvBlock, round_under, 6 * 448>;

}  // namespace

/// GGUF keeps the scale of a whole tensor in a tensor of its own.
constinit const Format kNvFp4Direct = padding_rows(block_format<NvBlock, unscaled<round_under>>("nvfp4-direct", 40));
constinit const Format kNvFp4 = Scaled::format("nvfp4", encodings::kNvFp4Rows, RowScale::Scope::tensor);
constinit const Format kNvFp4Token = Scaled::format("nvfp4-token", encodings::kNvFp4Rows);
constinit const Format kNvFp4Calibrated =
    Scaled::format("nvfp4-calibrated", encodings::kNvFp4Rows, RowScale::Scope::calibrated);

}  // namespace lowbit::formats
