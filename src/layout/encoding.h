#pragma once

#include <cstdint>

#include "layout/codebook.h"
#include "layout/trellis.h"

namespace lowbit {

/// The type of a weight's code. e4m3, e5m2 and hif8 are the 8-bit floats (minifloats) of minifloat.h.
enum class Element : uint8_t { integer, trit, f32, f16, bf16, e4m3, e5m2, hif8 };

constexpr bool is_minifloat(Element element) {
  return element >= Element::e4m3;
}

/// Whether rows are made of Groups.
constexpr bool is_grouped(Element element) {
  return element == Element::integer || is_minifloat(element);
}

/// How a group stores its scale.
enum class ScaleType : uint8_t {
  f16,
  none,  ///< No scale is stored; it is 1.
  e8m0,  ///< One byte that holds a power of two.
  e4m3,  ///< One E4M3 byte for each 16 of the group's 64 weights.
  hif4,  ///< An E6M2 top byte, and three doubling bits for each 8 of the 64 weights. See `hif4_shift`.
};

/// The left shift (0 to 2) of a quad's integers in HiF4. `three_bits` covers two quads: bit 0 doubles both, bit 1
/// doubles the even quad and bit 2 the odd one.
constexpr int hif4_shift(uint32_t three_bits, int quad) {
  return static_cast<int>((three_bits & 1) + (three_bits >> (1 + quad % 2) & 1));
}

/// How trits are stored, which decides the kernels that can multiply them. See ternary_packer.h.
enum class TritPacking : uint8_t { none, codes, pairs, triples, planes };

/// The bit widths of unsigned codes, which are stored as a plane of low bits and an optional plane of high bits, like
/// `qs` and `qh` in ggml's Q5_0. A code stands for the integer `code - zero`.
struct Planes {
  int low_bits = 0;
  int high_bits = 0;
  int zero = 0;

  friend constexpr bool operator==(const Planes&, const Planes&) = default;
};

/// What the kernels know of a number format. Every storage format lowers exactly to one of the encodings below.
///
/// An integer encoding splits a row into groups, and perhaps each group into sub-groups. A weight is
///
///     (scale * sub_scale) * integer  +  offset * sub_offset
///
/// where `integer` is `code - codes.zero`, or `table[code]`. The scale and the f16 offset belong to the group;
/// sub-scale and sub-offset are small integers, and 1 without sub-groups. Only the final addition can round in f32.
/// A minifloat encoding is the same with the value of a byte in place of the integer.
///
/// A ternary encoding has one f32 scale for a whole row of -1, 0 and +1, and its `group` is just the width of a tile.
struct Encoding {
  const char* name = "";
  Element element = Element::integer;
  Planes codes{};
  const int8_t* table = nullptr;  ///< 16 values for 4-bit codes.
  int group = 1;                  ///< Weights in a group, and the width of a tile.
  int sub_group = 0;              ///< Weights under one sub-scale; 0 for none.
  Planes sub_codes{};             ///< The bit widths of the sub-scales and sub-offsets.
  bool has_offset = false;
  TritPacking packing = TritPacking::none;
  ScaleType scale = ScaleType::f16;
  int scale_exponent = 0;  ///< The scale is the stored one times this power of two, which makes the codes integers.
  /// If set, this encoding is `unscaled` plus one scale per row. That scale multiplies the row's finished dot
  /// product, so the kernels of `unscaled` serve both.
  const Encoding* unscaled = nullptr;
  /// With a codebook or a trellis, a strip is a compressed strip of `expands_to`, whose kernels multiply it once its
  /// indices have been looked up. A sub-code s expands to the sub-scale 2 s + 1.
  Codebook codebook{};
  Trellis trellis{};
  const Encoding* expands_to = nullptr;
  bool is_expanded = false;  ///< Whether others expand to this. No format lowers to it.
};

/// The number of consecutive weights that share one scale.
constexpr int scale_span(const Encoding& encoding) {
  return encoding.scale == ScaleType::e4m3 ? 16 : encoding.group;
}

/// The number of different codes. Those of a whole byte lie evenly about their zero, and so may leave some bytes
/// unused.
constexpr int code_count(const Encoding& encoding) {
  const Planes& codes = encoding.codes;
  return codes.low_bits == 8 && codes.zero != 0 ? 2 * codes.zero : 1 << (codes.low_bits + codes.high_bits);
}

/// The number of codebook indices in a group; 0 without a codebook.
constexpr int index_count(const Encoding& encoding) {
  return encoding.codebook.entry_size == 0 ? 0 : encoding.group / encoding.codebook.entry_size;
}

/// A trellis is for the smallest files, so its rows have a scale in bf16. Other rows have one in f32, or none.
constexpr int row_scale_bytes(const Encoding& encoding) {
  if (encoding.unscaled == nullptr) return encoding.element == Element::trit ? 4 : 0;
  return encoding.trellis.bits != 0 ? 2 : 4;
}

constexpr int scale_bytes(const Encoding& encoding) {
  constexpr int kBytes[] = {2, 0, 1, 4, 4};
  return kBytes[static_cast<int>(encoding.scale)];
}

/// `table != nullptr` as a constant expression. With sanitizers on, gcc does not accept the comparison as one.
template <const int8_t* kTable>
inline constexpr bool kIsTable = true;
template <>
inline constexpr bool kIsTable<nullptr> = false;

inline constexpr int kLargestGroup = 256;
inline constexpr int kMostSubCodes = 32;

/// One unpacked group (a block, in ggml) of one row, with a byte per code. Formats convert their blocks to it, and the
/// packer writes it into tiles.
struct Group {
  uint8_t codes[kLargestGroup];
  uint8_t sub_codes[kMostSubCodes];  ///< Every sub-group's scale, then (with an offset) every sub-group's offset.
  uint32_t scale;                    ///< Raw bits of a ScaleType. With several scales, the first is the lowest byte.
  uint32_t offset;                   ///< The bits of an f16.
};

/// A name starts with the kind of code and its bits (i for integer, t for table, o for offset), or with a float type.
/// Then come the sub-group size if any, the number of weights per scale, and the scale's type unless it is f16.
namespace encodings {

inline constexpr int8_t kNonLinear4[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

inline constexpr int8_t kSigns[16] = {-1, 1};

inline constexpr int8_t kDoubledE2M1[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// Codes 0 to 2 are IQ2's magnitudes, which bit 3 negates. Codes 3 to 5 are IQ1's 8 * trit + 1, and 11 to 13 its
/// 8 * trit - 1. The two share a table so that they share kernels.
inline constexpr int8_t kIq2Levels[16] = {8, 25, 43, -7, 1, 9, 0, 0, -8, -25, -43, -9, -1, 7, 0, 0};
/// Half of ggml's values, all of which are even.
inline constexpr int8_t kIq3XxsLevels[16] = {2, 6, 10, 14, 18, 22, 26, 31, -2, -6, -10, -14, -18, -22, -26, -31};
inline constexpr int8_t kIq3SLevels[16] = {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};

inline constexpr Encoding kF32{.name = "f32", .element = Element::f32};
inline constexpr Encoding kF16{.name = "f16", .element = Element::f16};
inline constexpr Encoding kBF16{.name = "bf16", .element = Element::bf16};

inline constexpr Encoding kInt4{.name = "i4/32", .codes = {4, 0, 8}, .group = 32};
inline constexpr Encoding kInt4By64{.name = "i4/64", .codes = {4, 0, 8}, .group = 64};
inline constexpr Encoding kInt4By128{.name = "i4/128", .codes = {4, 0, 8}, .group = 128};
inline constexpr Encoding kInt5{.name = "i5/32", .codes = {4, 1, 16}, .group = 32};
inline constexpr Encoding kInt8{.name = "i8/32", .codes = {8, 0, 128}, .group = 32};
inline constexpr Encoding kOffset4{.name = "o4/32", .codes = {4, 0, 0}, .group = 32, .has_offset = true};
inline constexpr Encoding kOffset5{.name = "o5/32", .codes = {4, 1, 0}, .group = 32, .has_offset = true};
inline constexpr Encoding kTable4{.name = "t4/32", .codes = {4, 0, 0}, .table = kNonLinear4, .group = 32};

inline constexpr Encoding kSign{.name = "t1/128", .codes = {1, 0, 0}, .table = kSigns, .group = 128};
inline constexpr Encoding kInt2By64{.name = "i2/64", .codes = {2, 0, 1}, .group = 64};
inline constexpr Encoding kInt2By128{.name = "i2/128", .codes = {2, 0, 1}, .group = 128};
inline constexpr Encoding kInt2By256{.name = "i2/256", .codes = {2, 0, 1}, .group = 256};

// clang-format off
inline constexpr Encoding kNestedOffset2{.name = "o2/16/256", .codes = {2, 0, 0}, .group = 256,
                                         .sub_group = 16, .sub_codes = {4, 0, 0}, .has_offset = true};
inline constexpr Encoding kNestedInt3{.name = "i3/16/256", .codes = {2, 1, 4}, .group = 256,
                                      .sub_group = 16, .sub_codes = {4, 2, 32}};
inline constexpr Encoding kNestedOffset4{.name = "o4/32/256", .codes = {4, 0, 0}, .group = 256,
                                         .sub_group = 32, .sub_codes = {4, 2, 0}, .has_offset = true};
inline constexpr Encoding kNestedOffset5{.name = "o5/32/256", .codes = {4, 1, 0}, .group = 256,
                                         .sub_group = 32, .sub_codes = {4, 2, 0}, .has_offset = true};
inline constexpr Encoding kNestedInt6{.name = "i6/16/256", .codes = {4, 2, 32}, .group = 256,
                                      .sub_group = 16, .sub_codes = {8, 0, 128}};
inline constexpr Encoding kNestedTable4{.name = "t4/32/256", .codes = {4, 0, 0}, .table = kNonLinear4, .group = 256,
                                        .sub_group = 32, .sub_codes = {8, 0, 32}};

constexpr Encoding expanded_codes(const char* name, const int8_t* table, int sub_group, int scale_exponent) {
  return {.name = name, .codes = {4, 0, 0}, .table = table, .group = 256, .sub_group = sub_group,
          .sub_codes = {8, 0, 0}, .scale_exponent = scale_exponent, .is_expanded = true};
}

inline constexpr Encoding kExpandedIq2 = expanded_codes("t4/16/256 iq2", kIq2Levels, 16, -3);
inline constexpr Encoding kExpandedIq3Xxs = expanded_codes("t4/32/256 iq3_xxs", kIq3XxsLevels, 32, -1);
inline constexpr Encoding kExpandedIq3S = expanded_codes("t4/32/256 iq3_s", kIq3SLevels, 32, 0);

inline constexpr Encoding kMxFp4{.name = "e2m1/32 e8m0", .codes = {4, 0, 0}, .table = kDoubledE2M1, .group = 32,
                                 .scale = ScaleType::e8m0, .scale_exponent = -1};
inline constexpr Encoding kNvFp4{.name = "e2m1/16 e4m3", .codes = {4, 0, 0}, .table = kDoubledE2M1, .group = 64,
                                 .scale = ScaleType::e4m3, .scale_exponent = -1};
inline constexpr Encoding kHif4{.name = "i4/64 hif4", .codes = {4, 0, 8}, .group = 64,
                                .scale = ScaleType::hif4, .scale_exponent = -2};
inline constexpr Encoding kMxInt8{.name = "i8/32 e8m0", .codes = {8, 0, 128}, .group = 32,
                                  .scale = ScaleType::e8m0, .scale_exponent = -6};
inline constexpr Encoding kBareInt4{.name = "i4", .codes = {4, 0, 8}, .group = 32, .scale = ScaleType::none};
inline constexpr Encoding kBareInt8{.name = "i8", .codes = {8, 0, 128}, .group = 32, .scale = ScaleType::none};

/// What trellises expand to: integers of 6 or 7 bits, in a byte each.
inline constexpr Encoding kExpandedInt6{.name = "i6", .codes = {8, 0, 32}, .group = 32, .scale = ScaleType::none,
                                        .is_expanded = true};
inline constexpr Encoding kExpandedInt7{.name = "i7", .codes = {8, 0, 64}, .group = 32, .scale = ScaleType::none,
                                        .is_expanded = true};

constexpr Encoding minifloats(const char* name, Element element, ScaleType scale) {
  return {.name = name, .element = element, .codes = {8, 0, 0}, .group = 32, .scale = scale};
}

inline constexpr Encoding kE4M3 = minifloats("e4m3", Element::e4m3, ScaleType::none);
inline constexpr Encoding kE5M2 = minifloats("e5m2", Element::e5m2, ScaleType::none);
inline constexpr Encoding kHif8 = minifloats("hif8", Element::hif8, ScaleType::none);
inline constexpr Encoding kMxE4M3 = minifloats("e4m3/32 e8m0", Element::e4m3, ScaleType::e8m0);
inline constexpr Encoding kMxE5M2 = minifloats("e5m2/32 e8m0", Element::e5m2, ScaleType::e8m0);

/// The ternary encodings are named after the kernel families that read them.
inline constexpr Encoding kTritCodes{.name = "i2_s", .element = Element::trit, .codes = {2, 0, 1}, .group = 32,
                                     .packing = TritPacking::codes};
inline constexpr Encoding kTritPairs{.name = "tl1", .element = Element::trit, .group = 32,
                                     .packing = TritPacking::pairs};
inline constexpr Encoding kTritTriples{.name = "tl2", .element = Element::trit, .group = 24,
                                       .packing = TritPacking::triples};
inline constexpr Encoding kTritPlanes{.name = "popcount", .element = Element::trit, .group = 32,
                                      .packing = TritPacking::planes};
// clang-format on

/// Every instruction set builds its kernels for each of these.
inline constexpr const Encoding* kAll[] = {
    &kF32,           &kF16,           &kBF16,           &kInt4,         &kInt4By64,     &kInt4By128,   &kInt5,
    &kInt8,          &kOffset4,       &kOffset5,        &kTable4,       &kNestedInt3,   &kNestedInt6,  &kNestedOffset2,
    &kNestedOffset4, &kNestedOffset5, &kNestedTable4,   &kSign,         &kInt2By64,     &kInt2By128,   &kInt2By256,
    &kMxFp4,         &kNvFp4,         &kHif4,           &kMxInt8,       &kBareInt4,     &kBareInt8,    &kE4M3,
    &kE5M2,          &kHif8,          &kMxE4M3,         &kMxE5M2,       &kTritCodes,    &kTritPairs,   &kTritTriples,
    &kTritPlanes,    &kExpandedIq2,   &kExpandedIq3Xxs, &kExpandedIq3S, &kExpandedInt6, &kExpandedInt7};

constexpr Encoding with_row_scale(const char* name, const Encoding& unscaled) {
  Encoding scaled = unscaled;
  scaled.name = name;
  scaled.unscaled = &unscaled;
  return scaled;
}

inline constexpr Encoding kInt4Rows = with_row_scale("i4/row", kBareInt4);
inline constexpr Encoding kInt8Rows = with_row_scale("i8/row", kBareInt8);
inline constexpr Encoding kE4M3Rows = with_row_scale("e4m3/row", kE4M3);
inline constexpr Encoding kE5M2Rows = with_row_scale("e5m2/row", kE5M2);
inline constexpr Encoding kHif8Rows = with_row_scale("hif8/row", kHif8);
inline constexpr Encoding kNvFp4Rows = with_row_scale("e2m1/16 e4m3/row", kNvFp4);

constexpr Encoding with_codebook(const char* name, Codebook codebook, int sub_group, const Encoding& expanded) {
  return {.name = name,
          .group = 256,
          .sub_group = sub_group,
          .sub_codes = {4, 0, 0},
          .codebook = codebook,
          .expands_to = &expanded};
}

inline constexpr Encoding kIq1S = with_codebook("iq1_s", {codebooks::kIq1, 8, 4, false}, 32, kExpandedIq2);
inline constexpr Encoding kIq1M = with_codebook("iq1_m", {codebooks::kIq1, 8, 4, false}, 16, kExpandedIq2);
inline constexpr Encoding kIq2Xxs = with_codebook("iq2_xxs", {codebooks::kIq2Xxs, 8, 0, true}, 32, kExpandedIq2);
inline constexpr Encoding kIq2Xs = with_codebook("iq2_xs", {codebooks::kIq2Xs, 8, 1, true}, 16, kExpandedIq2);
inline constexpr Encoding kIq2S = with_codebook("iq2_s", {codebooks::kIq2S, 8, 2, true}, 16, kExpandedIq2);
inline constexpr Encoding kIq3Xxs = with_codebook("iq3_xxs", {codebooks::kIq3Xxs, 4, 0, true}, 32, kExpandedIq3Xxs);
inline constexpr Encoding kIq3S = with_codebook("iq3_s", {codebooks::kIq3S, 4, 1, true}, 32, kExpandedIq3S);

/// Every instruction set can expand each of these.
inline constexpr const Encoding* kWithCodebooks[] = {&kIq1S, &kIq1M, &kIq2Xxs, &kIq2Xs, &kIq2S, &kIq3Xxs, &kIq3S};

/// A code depends on at most 64 before it, so on no tile but its own and the one before.
constexpr Encoding with_trellis(const char* name, const Trellis& trellis, const Encoding& expanded) {
  return {.name = name,
          .codes = {trellis.low_bits(), trellis.bits % 2, 0},
          .group = 64,
          .scale = ScaleType::none,
          .trellis = trellis,
          .expands_to = &expanded};
}

inline constexpr Encoding kBareTrellis2 = with_trellis("trellis2", trellises::k2, kExpandedInt6);
inline constexpr Encoding kBareTrellis3 = with_trellis("trellis3", trellises::k3, kExpandedInt6);
inline constexpr Encoding kBareTrellis4 = with_trellis("trellis4", trellises::k4, kExpandedInt6);
inline constexpr Encoding kBareTrellis5 = with_trellis("trellis5", trellises::k5, kExpandedInt7);

/// Every instruction set can expand each of these too.
inline constexpr const Encoding* kWithTrellises[] = {&kBareTrellis2, &kBareTrellis3, &kBareTrellis4, &kBareTrellis5};

inline constexpr Encoding kTrellis2 = with_row_scale("trellis2/row", kBareTrellis2);
inline constexpr Encoding kTrellis3 = with_row_scale("trellis3/row", kBareTrellis3);
inline constexpr Encoding kTrellis4 = with_row_scale("trellis4/row", kBareTrellis4);
inline constexpr Encoding kTrellis5 = with_row_scale("trellis5/row", kBareTrellis5);

}  // namespace encodings
}  // namespace lowbit
