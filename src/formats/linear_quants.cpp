// GGUF's Q4_0, Q4_1, Q5_0, Q5_1 and Q8_0. Scales come straight from the range of the values, and codes are rounded
// against the scale before it becomes an f16. Every writer of these formats does so, and we give the same bytes.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/float16.h"
#include "formats/block.h"
#include "formats/bounded.h"
#include "formats/catalog.h"

namespace lowbit::formats {
namespace {

constexpr size_t kValues = 32;

/// Bit 4 of each code, in order, then the nibbles. A Plane with a run of 1 would not vectorize, so this takes eight
/// codes at a time as one word.
struct FiveBits {
  static constexpr size_t kWords = kValues / 8;
  static constexpr size_t kBytes = kWords + SplitNibbles::kBytes;
  static constexpr uint64_t kEachByte = 0x0101010101010101;

  static constexpr auto kSpread = [] {
    std::array<uint64_t, 256> table{};
    for (uint64_t byte = 0; byte < table.size(); ++byte) {
      for (int bit = 0; bit < 8; ++bit) table[byte] |= ((byte >> bit) & 1) << (8 * bit + 4);
    }
    return table;
  }();

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    SplitNibbles::lower(bytes + kWords, group);
    for (size_t i = 0; i < kWords; ++i) {
      uint64_t codes;
      std::memcpy(&codes, group.codes + 8 * i, 8);
      codes |= kSpread[bytes[i]];
      std::memcpy(group.codes + 8 * i, &codes, 8);
    }
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    SplitNibbles::raise(group, bytes + kWords);
    for (size_t i = 0; i < kWords; ++i) {
      uint64_t codes;
      std::memcpy(&codes, group.codes + 8 * i, 8);
      // The product carries bit 0 of byte k to bit 56 + k.
      bytes[i] = (((codes >> 4) & kEachByte) * 0x0102040810204080) >> 56;
    }
  }
};

/// The largest magnitude becomes ±127; ties round away from zero.
void round_symmetric(const float* values, Group& group) {
  // Adding a whole half would carry the float just below one half up to 1.
  constexpr float kAlmostHalf = 0x1.fffffep-2F;
  const Bounded<kValues> bounded(values, 127 * kLargestF16);
  const float scale = bounded.magnitude() / 127;
  const float inverse = inverse_or_zero(scale);
  const float* x = bounded.data();
  for (size_t i = 0; i < kValues; ++i) {
    const float steps = x[i] * inverse;
    group.codes[i] = static_cast<int>(steps + std::copysign(kAlmostHalf, steps)) + 128;
  }
  group.scale = f32_to_f16(scale);
}

/// The value of the largest magnitude becomes code 0, as that side of zero has one more step.
template <int kBits>
void round_from_extreme(const float* values, Group& group) {
  constexpr float kZero = 1 << (kBits - 1);
  const Bounded<kValues> bounded(values, kZero * kLargestF16);
  const float scale = bounded.extreme() / -kZero;
  const float inverse = inverse_or_zero(scale);
  const float* x = bounded.data();
  for (size_t i = 0; i < kValues; ++i) {
    const auto code = static_cast<uint8_t>(static_cast<int>(x[i] * inverse + (kZero + 0.5F)));
    group.codes[i] = std::min<uint8_t>(code, (1 << kBits) - 1);
  }
  group.scale = f32_to_f16(scale);
}

/// The minimum becomes code 0, and the maximum the last code.
template <int kBits>
void round_from_minimum(const float* values, Group& group) {
  const Bounded<kValues> bounded(values, kLargestF16);
  const float* x = bounded.data();
  float min = x[0];
  float max = x[0];
  for (size_t i = 1; i < kValues; ++i) {
    min = std::min(min, x[i]);
    max = std::max(max, x[i]);
  }
  const float scale = (max - min) / ((1 << kBits) - 1);
  const float inverse = inverse_or_zero(scale);
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and the rounding that the format is known by.
  for (size_t i = 0; i < kValues; ++i) group.codes[i] = static_cast<int>((x[i] - min) * inverse + 0.5F);
  group.scale = f32_to_f16(scale);
  group.offset = f32_to_f16(min);
}

using Q8Block = Block<encodings::kInt8, Scale, SignedBytes<kCodes, kValues>>;
using Q4Block = Block<encodings::kInt4, Scale, SplitNibbles>;
using Q5Block = Block<encodings::kInt5, Scale, FiveBits>;
using Q4OffsetBlock = Block<encodings::kOffset4, Scale, Offset, SplitNibbles>;
using Q5OffsetBlock = Block<encodings::kOffset5, Scale, Offset, FiveBits>;

}  // namespace

constinit const Format kQ8_0 = block_format<Q8Block, round_symmetric>("q8_0", 8);
constinit const Format kQ4_0 = block_format<Q4Block, round_from_extreme<4>>("q4_0", 2);
constinit const Format kQ5_0 = block_format<Q5Block, round_from_extreme<5>>("q5_0", 6);
constinit const Format kQ4_1 = block_format<Q4OffsetBlock, round_from_minimum<4>>("q4_1", 3);
constinit const Format kQ5_1 = block_format<Q5OffsetBlock, round_from_minimum<5>>("q5_1", 7);

}  // namespace lowbit::formats
