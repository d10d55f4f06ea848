// GGUF's K-quants: blocks of 256, with small integer scales for every 16 or 32 weights.

#include "formats/block.h"
#include "formats/catalog.h"
#include "formats/fit.h"

namespace lowbit::formats {
namespace {

template <size_t kBits, size_t kFromBit = 0, size_t kRun = 32>
using CodeBits = Plane<kCodes, PlaneShape{.count = 256, .bits = kBits, .from_bit = kFromBit, .run = kRun}>;

/// Eight sub-scales and eight sub-offsets of 6 bits. Bytes 0-3 hold scales 0-3 under the top two bits of scales 4-7;
/// bytes 4-7 do the same for offsets; bytes 8-11 hold the low nibbles of scales 4-7 under those of offsets 4-7.
struct SixBitPairs {
  static constexpr size_t kBytes = 12;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t kind = 0; kind < 2; ++kind) {
      uint8_t* codes = group.sub_codes + 8 * kind;
      for (size_t i = 0; i < 4; ++i) {
        const uint8_t shared = bytes[4 * kind + i];
        codes[i] = shared & 63;
        codes[4 + i] = (shared >> 6 << 4) | ((bytes[8 + i] >> (4 * kind)) & 15);
      }
    }
  }

  static void raise(const Group& group, uint8_t* bytes) {
    const uint8_t* scales = group.sub_codes;
    const uint8_t* offsets = group.sub_codes + 8;
    for (size_t i = 0; i < 4; ++i) {
      bytes[i] = scales[i] | (scales[4 + i] >> 4 << 6);
      bytes[4 + i] = offsets[i] | (offsets[4 + i] >> 4 << 6);
      bytes[8 + i] = (scales[4 + i] & 15) | (offsets[4 + i] << 4);
    }
  }
};

using NibblePairs = Plane<kSubCodes, PlaneShape{.count = 32, .bits = 4, .run = 16}>;
using LowScaleBits = Plane<kSubCodes, PlaneShape{.count = 16, .bits = 4, .run = 8}>;
using HighScaleBits = Plane<kSubCodes, PlaneShape{.count = 16, .bits = 2, .from_bit = 4, .run = 4}>;

using Q2Block = Block<encodings::kNestedOffset2, NibblePairs, CodeBits<2>, Scale, NegatedOffset>;
using Q3Block = Block<encodings::kNestedInt3, CodeBits<1, 2>, CodeBits<2>, LowScaleBits, HighScaleBits, Scale>;
using Q4Block = Block<encodings::kNestedOffset4, Scale, NegatedOffset, SixBitPairs, CodeBits<4>>;
using Q5Block = Block<encodings::kNestedOffset5, Scale, NegatedOffset, SixBitPairs, CodeBits<1, 4>, CodeBits<4>>;
using Q6Block = Block<encodings::kNestedInt6, CodeBits<4, 0, 64>, CodeBits<2, 4>, SignedBytes<kSubCodes, 16>, Scale>;

}  // namespace

constinit const Format kQ2_K = block_format<Q2Block, fit<Q2Block::kEncoding>>("q2_k", 10, &kQ4_0);
constinit const Format kQ3_K = block_format<Q3Block, fit<Q3Block::kEncoding>>("q3_k", 11, &kQ4_0);
constinit const Format kQ4_K = block_format<Q4Block, fit<Q4Block::kEncoding>>("q4_k", 12, &kQ5_0);
constinit const Format kQ5_K = block_format<Q5Block, fit<Q5Block::kEncoding>>("q5_k", 13, &kQ5_1);
constinit const Format kQ6_K = block_format<Q6Block, fit<Q6Block::kEncoding>>("q6_k", 14, &kQ8_0);

}  // namespace lowbit::formats
