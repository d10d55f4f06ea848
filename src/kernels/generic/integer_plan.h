#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// The type that `sums_of(Partial)` returns.
using PartialSums = std::conditional_t<kDot == Dot::unsigned_into_pairs, U16, I32>;

/// The sums of activation codes at positions 0 and 1 (`low`), and 2 and 3 (`high`), of their quads.
struct HalfSums {
  int32_t low;
  int32_t high;
};

LOWBIT_INLINE int32_t join_halves(int32_t low, int32_t high) {
  return static_cast<int32_t>((static_cast<uint32_t>(low) & 0xFFFF) | static_cast<uint32_t>(high) << 16);
}

/// How this instruction set computes an encoding's exact integer dot products.
///
/// `dot` multiplies activations by operands, which are the weights' integers plus a zero point `kZero` that makes them
/// unsigned. To cancel that, a partial sum starts at -kZero * sum(activations). It accumulates one span of products,
/// and is then drained (added) into the fold's 32-bit sum.
template <const Encoding& kEncoding>
struct IntegerPlan {
  static constexpr bool kPairs = kDot == Dot::unsigned_into_pairs;
  static constexpr bool kTable = kIsTable<kEncoding.table>;

  /// The lowest (-1) or highest (+1) integer that a code can stand for.
  static constexpr int extreme(int direction) {
    int furthest = 0;
    for (int code = 0; code < code_count(kEncoding); ++code) {
      const int integer = kTable ? kEncoding.table[code] : code - kEncoding.codes.zero;
      if (integer * direction > furthest * direction) furthest = integer;
    }
    return kEncoding.scale == ScaleType::hif4 ? 4 * furthest : furthest;
  }
  static constexpr int kLargestInteger = larger(-extreme(-1), extreme(+1));
  static constexpr bool kFullBytes = kLargestInteger > 64;

  /// Two int8 products can overflow a 16-bit sum, so then a weight is split into two nibbles, its pieces: 16 * (high -
  /// 8) + low. That takes two multiplications, where moving the signs onto the activations takes three.
  static constexpr int kPieces = kPairs && kFullBytes ? 2 : 1;

  /// operand = integer + kLift, and kZero is the part of kLift that lands in the first piece. A signed `dot` needs no
  /// lift, but small codes are stored with one that would cost an instruction to remove.
  static constexpr bool kSigned = kDot == Dot::signed_into_lane;
  static constexpr int kLift = kSigned && (kFullBytes || kTable) ? 0 : kFullBytes ? 128 : -extreme(-1);
  static constexpr int kZero = kPieces == 2 ? kLift / 16 : kLift;
  static_assert(!kPairs || kPieces == 2 || kLift + extreme(+1) < 128, "WebAssembly's `dot` takes 7-bit weights");

  /// The number of inputs that share an activation scale and are summed as integers before scaling. Without sub-groups
  /// it does not grow with the group, so the same weights give the same results at any block size.
  static constexpr int kFold = kEncoding.sub_group == 0 ? smaller(kRun, scale_span(kEncoding)) : kEncoding.group;
  /// If groups have no scale, the activations have one scale per token, and a whole row is one exact integer sum.
  static constexpr bool kWholeRow = kEncoding.scale == ScaleType::none;
  using Total = std::conditional_t<kWholeRow, I32, F32>;

  /// A span is the inputs that one Partial accumulates. A 16-bit half takes every other pair of products, and may wrap
  /// as long as its true sum fits: span / 2 * 127 * |piece| <= 32767. So a span is 32 for pieces up to ±16, 16 for
  /// pieces up to ±32, and 8 for larger ones.
  static constexpr int kLargestPiece = kPieces == 2 ? 15 : kLargestInteger;
  static constexpr int kSpan = kPairs && kLargestPiece > 32                                                 ? 8
                               : kFold == 16 || kEncoding.sub_group == 16 || (kPairs && kLargestPiece > 16) ? 16
                                                                                                            : kRun;
  static_assert(!kPairs || kSpan / 2 * 127 * kLargestPiece <= 32767);

  /// HiF4's integers reach 28, but few are large at once. The panel kernel checks each tile, and uses spans of 32 where
  /// they cannot overflow.
  static constexpr bool kJoinsSpans = kPairs && kEncoding.scale == ScaleType::hif4;

  /// A 32-bit partial sum starts from a precomputed term anyway, so adding the bias for `scale_biased` is free.
  static constexpr bool kBiased = kDot == Dot::unsigned_into_lane && takes_bias(kEncoding);
  static_assert(!kBiased || (kZero != 0 && kSpan == kFold));

  static constexpr int kFolds = kEncoding.group / kFold;
  static constexpr int kSpans = kFold / kSpan;
  static constexpr int kSubGroups = kEncoding.sub_group == 0 ? 0 : kEncoding.group / kEncoding.sub_group;
  static_assert(!kEncoding.has_offset || kZero == 0, "ActivationGroup::terms holds one kind of term");

  template <int kQuadIndex>
  LOWBIT_INLINE static U8 operand(const PackedTile<kEncoding>& tile, int run, int vector, int piece) {
    if constexpr (kTable) {
      return shuffle(piece_of(load_repeated(kEncoding.table) + uint8_t{kLift}, piece),
                     tile.template codes<kQuadIndex>(run, vector));
    } else {
      return piece_of(tile.template lifted<kQuadIndex, kLift>(run, vector), piece);
    }
  }

  /// The initial value of a partial sum. For int8 weights a signed `dot` starts at 0, and only `usdot` uses this.
  LOWBIT_INLINE static int32_t start(HalfSums sums) {
    if (kSigned && kFullBytes) return -kEncoding.codes.zero * (sums.low + sums.high);
    return kPairs ? join_halves(-kZero * sums.low, -kZero * sums.high) : -kZero * (sums.low + sums.high);
  }

  /// A span's exact sum.
  LOWBIT_INLINE static I32 drain(const Partial (&pieces)[kPieces]) {
    if constexpr (!kPairs) return as<I32>(sums_of(pieces[0]));
    const I32 low = add_pairs(sums_of(pieces[kPieces - 1]));
    return kPieces == 1 ? low : low + dot_pairs(as<U16>(sums_of(pieces[0])), U16{} + 16);
  }

  /// A span's exact sum, with each 16-bit half first multiplied by the matching half of `factors`.
  LOWBIT_INLINE static I32 drain(const Partial (&pieces)[kPieces], U16 factors) {
    const I32 low = dot_pairs(as<U16>(sums_of(pieces[kPieces - 1])), factors);
    return kPieces == 1 ? low : low + dot_pairs(as<U16>(sums_of(pieces[0])), factors << 4);
  }

  LOWBIT_INLINE static U8 piece_of(U8 operands, int piece) {
    if constexpr (kPieces == 1) return operands;
    return piece == 0 ? bit_field<4, 4, 0>(operands) : bit_field<4, 0, 0>(operands);
  }
};

}  // namespace
}  // namespace lowbit
