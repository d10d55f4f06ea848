#pragma once

#include <cstdint>

namespace lowbit {

enum class Element : uint8_t { integer, trit, f32, f16, bf16 };

/// How trits are stored, which decides the kernels that can multiply them. See ternary_packer.h.
enum class TritPacking : uint8_t { none, codes, pairs, triples, planes };

/// Small unsigned codes, stored as a plane of their low bits and perhaps a plane of their high bits.
/// A code stands for the integer `code - zero`.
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
/// where `integer` is `code - codes.zero`, or `table[code]`. Scale and offset are f16 and belong to the group;
/// sub-scale and sub-offset are small integers, and 1 without sub-groups. Only the final addition can round in f32.
///
/// A ternary encoding has one f32 scale for a whole row of -1, 0 and +1, and its `group` is just the width of a tile.
struct Encoding {
  const char* name = "";
  Element element = Element::integer;
  Planes codes{};
  const int8_t* table = nullptr;  ///< 16 values for 4-bit codes.
  int group = 1;                  ///< Weights under one scale.
  int sub_group = 0;              ///< Weights under one sub-scale; 0 for none.
  Planes sub_codes{};             ///< Sub-scales, and sub-offsets after them.
  bool has_offset = false;
  TritPacking packing = TritPacking::none;
};

/// `table != nullptr`, which gcc's sanitizers do not take for a constant.
template <const int8_t* kTable>
inline constexpr bool kIsTable = true;
template <>
inline constexpr bool kIsTable<nullptr> = false;

inline constexpr int kLargestGroup = 256;
inline constexpr int kMostSubCodes = 32;

/// One group of one row in plain form: the meeting point of formats, which fill it, and layouts, which tile it.
struct Group {
  uint8_t codes[kLargestGroup];
  uint8_t sub_codes[kMostSubCodes];  ///< Every sub-group's scale, then (with an offset) every sub-group's offset.
  uint16_t scale;                    ///< f16
  uint16_t offset;                   ///< f16
};

/// Names read: integer (i), table (t) or offset (o) codes and their bits, then the sub-group if any, then the group.
namespace encodings {

inline constexpr int8_t kNonLinear4[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

inline constexpr int8_t kSigns[16] = {-1, 1};

inline constexpr Encoding kF32{.name = "f32", .element = Element::f32};
inline constexpr Encoding kF16{.name = "f16", .element = Element::f16};
inline constexpr Encoding kBF16{.name = "bf16", .element = Element::bf16};

inline constexpr Encoding kInt4{.name = "i4/32", .codes = {4, 0, 8}, .group = 32};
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

/// These go by the names of the kernel families that read them.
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
    &kF32,           &kF16,           &kBF16,         &kInt4,        &kInt5,       &kInt8,
    &kOffset4,       &kOffset5,       &kTable4,       &kNestedInt3,  &kNestedInt6, &kNestedOffset2,
    &kNestedOffset4, &kNestedOffset5, &kNestedTable4, &kSign,        &kInt2By64,   &kInt2By128,
    &kInt2By256,     &kTritCodes,     &kTritPairs,    &kTritTriples, &kTritPlanes};

}  // namespace encodings
}  // namespace lowbit
