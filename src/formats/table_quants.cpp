// GGUF's IQ4 formats: 4-bit indices into a table whose values crowd around zero, as weights do.

#include "formats/block.h"
#include "formats/catalog.h"
#include "formats/fit.h"

namespace lowbit::formats {
namespace {

template <size_t kCount>
using Nibbles = Plane<kCodes, PlaneShape{.count = kCount, .bits = 4, .run = 16}>;
using HighScaleBits = Plane<kSubCodes, PlaneShape{.count = 8, .bits = 2, .from_bit = 4, .run = 1}>;
using LowScaleBits = Plane<kSubCodes, PlaneShape{.count = 8, .bits = 4, .run = 1}>;

using FlatBlock = Block<encodings::kTable4, Scale, Nibbles<32>>;
using NestedBlock = Block<encodings::kNestedTable4, Scale, HighScaleBits, LowScaleBits, Nibbles<256>>;

}  // namespace

constinit const Format kIQ4_NL = block_format<FlatBlock, fit<FlatBlock::kEncoding>>("iq4_nl", 20);
constinit const Format kIQ4_XS = block_format<NestedBlock, fit<NestedBlock::kEncoding>>("iq4_xs", 23, &kIQ4_NL);

}  // namespace lowbit::formats
