#pragma once

#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// How this instruction set gets an encoding's exact integer sums.
///
/// `dot` multiplies activations by operands: the weights' integers plus `kZero`, which is what makes them unsigned.
/// A partial sum starts at -kZero times the activations' sum, takes a span of products, and is then drained into the
/// group's 32-bit sum.
template <const Encoding& kEncoding>
struct IntegerPlan {
  static constexpr bool kPairs = kDot == Dot::unsigned_into_pairs;
  static constexpr bool kTable = kIsTable<kEncoding.table>;
  static constexpr int kBits = kTable ? 8 : kEncoding.codes.low_bits + kEncoding.codes.high_bits;

  /// Two products of full bytes overflow 16 bits, so there a byte goes as two nibbles: 16 * (high - 8) + low.
  /// That is two multiplications where moving the signs onto the activations takes three.
  static constexpr int kPieces = kPairs && kBits == 8 ? 2 : 1;

  static constexpr int kZero = [] {
    if (kPieces == 2) return 8;
    if (kBits == 8) return kDot == Dot::signed_into_lane ? 0 : 128;
    return kEncoding.codes.zero;
  }();

  /// A 16-bit half takes every other pair of products, and may wrap on the way as long as its true sum fits:
  /// span / 2 * 127 * |integer| <= 32767. So a whole run fits up to ±16, and half a run up to ±32.
  static constexpr int kLargestInteger = kPieces == 2 ? 15 : larger(kZero, (1 << kBits) - 1 - kZero);
  static constexpr int kSpan = kEncoding.sub_group == 16 || (kPairs && kLargestInteger > 16) ? 16 : kRun;
  static_assert(!kPairs || kSpan / 2 * 127 * kLargestInteger <= 32767);

  static constexpr int kSpans = kEncoding.group / kSpan;
  static constexpr int kSubGroups = kEncoding.sub_group == 0 ? 0 : kEncoding.group / kEncoding.sub_group;
  static_assert(!kEncoding.has_offset || kZero == 0, "ActivationGroup::terms holds one kind of term");

  template <int kQuadIndex>
  LOWBIT_INLINE static U8 operand(const PackedTile<kEncoding>& tile, int run, int vector, int piece) {
    const U8 codes = tile.template codes<kQuadIndex>(run, vector);
    if constexpr (kTable) {
      return shuffle(to_operand(table_vector<kEncoding>() ^ 0x80, piece), codes);
    } else {
      return to_operand(codes, piece);
    }
  }

 private:
  /// From codes whose zero, if they are full bytes, is 128.
  LOWBIT_INLINE static U8 to_operand(U8 codes, int piece) {
    static_assert(kBits < 8 || kTable || kEncoding.codes.zero == 128);
    if constexpr (kPieces == 2) return piece == 0 ? bit_field<4, 4, 0>(codes) : bit_field<4, 0, 0>(codes);
    if constexpr (kBits == 8 && kZero == 0) return codes ^ 0x80;
    return codes;
  }
};

}  // namespace
}  // namespace lowbit
