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

  /// The lowest (-1) or highest (+1) integer that a code can stand for.
  static constexpr int extreme(int direction) {
    int furthest = 0;
    for (int code = 0; code < 1 << (kEncoding.codes.low_bits + kEncoding.codes.high_bits); ++code) {
      const int integer = kTable ? kEncoding.table[code] : code - kEncoding.codes.zero;
      if (integer * direction > furthest * direction) furthest = integer;
    }
    return furthest;
  }
  static constexpr int kLargestInteger = larger(-extreme(-1), extreme(+1));
  static constexpr bool kFullBytes = kLargestInteger > 32;

  /// Two products of full bytes overflow 16 bits, so there a byte goes as two nibbles: 16 * (high - 8) + low.
  /// That is two multiplications where moving the signs onto the activations takes three.
  static constexpr int kPieces = kPairs && kFullBytes ? 2 : 1;

  /// What is added to an integer to make its operand, and what that adds to the first piece.
  static constexpr int kLift = !kFullBytes ? -extreme(-1) : kDot == Dot::signed_into_lane ? 0 : 128;
  static constexpr int kZero = kPieces == 2 ? kLift / 16 : kLift;

  /// A 16-bit half takes every other pair of products, and may wrap on the way as long as its true sum fits:
  /// span / 2 * 127 * |piece| <= 32767. So a whole run fits up to ±16, and half a run up to ±32.
  static constexpr int kLargestPiece = kPieces == 2 ? 15 : kLargestInteger;
  static constexpr int kSpan = kEncoding.sub_group == 16 || (kPairs && kLargestPiece > 16) ? 16 : kRun;
  static_assert(!kPairs || kSpan / 2 * 127 * kLargestPiece <= 32767);

  /// The inputs under one activation scale, whose sum enters the float total at once. It does not follow a plain
  /// group's size, so that the same weights give the same bits in blocks of any size.
  static constexpr int kFold = kEncoding.sub_group == 0 ? kRun : kEncoding.group;
  static constexpr int kFolds = kEncoding.group / kFold;
  static constexpr int kSpans = kFold / kSpan;
  static constexpr int kSubGroups = kEncoding.sub_group == 0 ? 0 : kEncoding.group / kEncoding.sub_group;
  static_assert(!kEncoding.has_offset || kZero == 0, "ActivationGroup::terms holds one kind of term");

  template <int kQuadIndex>
  LOWBIT_INLINE static U8 operand(const PackedTile<kEncoding>& tile, int run, int vector, int piece) {
    const U8 codes = tile.template codes<kQuadIndex>(run, vector);
    if constexpr (kTable) {
      return shuffle(piece_of(load_repeated(kEncoding.table) + uint8_t{kLift}, piece), codes);
    } else {
      return piece_of(codes + static_cast<uint8_t>(kLift - kEncoding.codes.zero), piece);
    }
  }

 private:
  LOWBIT_INLINE static U8 piece_of(U8 operands, int piece) {
    if constexpr (kPieces == 1) return operands;
    return piece == 0 ? bit_field<4, 4, 0>(operands) : bit_field<4, 0, 0>(operands);
  }
};

}  // namespace
}  // namespace lowbit
