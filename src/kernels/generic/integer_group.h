#pragma once

#include "kernels/generic/activations.h"

/// The inner loop of the integer kernels: one tile of weights times the matching activations of a few tokens.
namespace lowbit {
namespace {

/// A tile's scales and offsets, unpacked to vectors for `accumulate_tiles`.
template <const Encoding& kEncoding>
struct TileScales {
  using Plan = IntegerPlan<kEncoding>;
  static constexpr int kSubGroups = Plan::kSubGroups;

  struct Unused {};
  template <bool kUsed, class T, int kCount = 1>
  using Optional = std::conditional_t<kUsed, T[larger(kCount, 1)][kTileVectors], Unused>;

  FloatTile scale[PackedTile<kEncoding>::kScales];
  [[no_unique_address]] Optional<kEncoding.has_offset, F32> offset;
  [[no_unique_address]] Optional<kSubGroups != 0, PartialSums, kSubGroups> sub_scales;
  [[no_unique_address]] Optional<kSubGroups != 0 && kEncoding.has_offset, U16, kSubGroups / 2> sub_offset_pairs;

  LOWBIT_INLINE void unpack(const PackedTile<kEncoding>& tile) {
    if constexpr (!Plan::kWholeRow) tile.load_scales(scale);
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      if constexpr (kEncoding.has_offset) offset[0][v] = tile.offset(v);
      if constexpr (kSubGroups != 0) {
        unroll<kSubGroups>([&](auto sub) LOWBIT_LAMBDA {
          if constexpr (Plan::kPairs) {
            sub_scales[sub][v] = as<PartialSums>(tile.template sub_pair<sub, sub>(v));
          } else {
            sub_scales[sub][v] = as<PartialSums>(tile.template sub_integer<sub>(v));
          }
          if constexpr (kEncoding.has_offset && sub % 2 == 0) {
            sub_offset_pairs[sub / 2][v] = tile.template sub_pair<kSubGroups + sub, kSubGroups + sub + 1>(v);
          }
        });
      }
    }
  }

  /// A span's exact sum, times its sub-scale.
  LOWBIT_INLINE I32 drain(const Partial (&pieces)[Plan::kPieces], int span, int v) const {
    if constexpr (kSubGroups == 0) {
      return Plan::drain(pieces);
    } else if constexpr (Plan::kPairs) {
      return Plan::drain(pieces, as<U16>(sub_scales[span * Plan::kSpan / kEncoding.sub_group][v]));
    } else {
      return Plan::drain(pieces) * as<I32>(sub_scales[span][v]);
    }
  }

  /// Returns `total` plus a fold's scaled integer sum, by the formulas of docs/internals/arithmetic.md. `x` has the
  /// `scale` and the `terms` of an ActivationGroup, as scalars or as vectors.
  template <class Token>
  LOWBIT_INLINE F32 add_scaled_sum(F32 total, I32 sum, const Token& x, int fold, int v) const {
    const F32 weight_scale = scale[PackedTile<kEncoding>::kScales == 1 ? 0 : fold][v];
    if constexpr (Plan::kBiased) {
      return fma(scale_biased(sum, weight_scale), x.scale - F32{}, total);
    } else if constexpr (!kEncoding.has_offset) {
      return fma(to_float(sum) * weight_scale, x.scale - F32{}, total);
    } else {
      return fma(fma(to_float(sum), weight_scale, offset_sum(x, v) * offset[0][v]), x.scale - F32{}, total);
    }
  }

 private:
  template <class Token>
  LOWBIT_INLINE F32 offset_sum(const Token& x, int v) const {
    if constexpr (kSubGroups == 0) {
      return as<F32>(x.terms[0] + I32{});
    } else {
      I32 sum = dot_pairs(sub_offset_pairs[0][v], as<U16>(x.terms[0] + I32{}));
      LOWBIT_UNROLL for (int pair = 1; pair < kSubGroups / 2; ++pair) {
        sum = add_dot_pairs(sum, sub_offset_pairs[pair][v], as<U16>(x.terms[pair] + I32{}));
      }
      return to_float(sum);
    }
  }
};

/// Adds one span of products to `sums`, for the kVectors vectors from kFirstVector on.
template <const Encoding& kEncoding, int kSpan, int kSpanInRun, int kFirstVector, int kVectors, int kTokens,
          class Operands>
LOWBIT_INLINE void accumulate_span(const Operands& operand, const TileScales<kEncoding>& scales,
                                   const ActivationGroup<kEncoding>* x, int run, I32 (&sums)[kTokens][kTileVectors]) {
  using Plan = IntegerPlan<kEncoding>;
  constexpr int kQuads = kSpan / kQuad;
  const int run_in_fold = Plan::kFold <= kRun ? 0 : run;
  const int span = kSpan != Plan::kSpan ? Plan::kSpans : run_in_fold * (kRun / Plan::kSpan) + kSpanInRun % Plan::kSpans;

  // 32-bit sums without sub-scales can accumulate onto the running sum. One token would have too few such chains.
  constexpr bool kCarries = !Plan::kPairs && Plan::kSubGroups == 0 && kTokens > 1;

  Partial partials[kTokens][kVectors][Plan::kPieces] = {};
  LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
      I32 start = kCarries ? sums[t][kFirstVector + v] : I32{};
      if constexpr (Plan::kZero != 0) start += x[t].terms[span];
      partials[t][v][0] = Partial{as<PartialSums>(start)};
    }
  }

  unroll<kQuads>([&](auto quad_in_span) LOWBIT_LAMBDA {
    constexpr int kQuadIndex = kSpanInRun * kQuads + quad_in_span;
    U8 weights[kVectors][Plan::kPieces];
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
      LOWBIT_UNROLL for (int p = 0; p < Plan::kPieces; ++p) {
        weights[v][p] = operand(Index<kQuadIndex>{}, run, kFirstVector + v, p);
      }
    }
    LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
      const int8_t* sixteen = x[t].codes + run_in_fold * kRun + kQuadIndex / 4 * 16 % Plan::kFold;
      LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
        LOWBIT_UNROLL for (int p = 0; p < Plan::kPieces; ++p) {
          partials[t][v][p] = dot<kQuadIndex % 4>(partials[t][v][p], weights[v][p], sixteen);
        }
      }
    }
  });

  LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
      I32& sum = sums[t][kFirstVector + v];
      sum = (kCarries ? I32{} : sum) + scales.drain(partials[t][v], span, kFirstVector + v);
    }
  }
}

/// Adds one tile of each stream to its totals, taking turns a run at a time. `operands(stream)` gives a function of
/// (quad, run, vector, piece) that supplies the weights, from a packed tile or from a panel.
/// A fold's sum is at most 256 * 127 * 127 * 32 (or 256 * 127 * 32 * 128), far inside 32 bits. A whole row's is at most
/// 127 * 128 * inputs, which fits for rows of up to kLongestWholeRow.
template <const Encoding& kEncoding, int kSpan = IntegerPlan<kEncoding>::kSpan, int kTokens, size_t kStreams,
          class Operands>
LOWBIT_INLINE void accumulate_tiles(size_t streams, const Operands& operands, const TileScales<kEncoding>* scales,
                                    const ActivationGroup<kEncoding>* x, size_t x_stride,
                                    typename IntegerPlan<kEncoding>::Total (&totals)[kStreams][kTokens][kTileVectors]) {
  using Plan = IntegerPlan<kEncoding>;
  using Sums = I32[kTokens][kTileVectors];
  // Weights split into two nibbles take twice the registers, so beyond a few tokens the vectors go one at a time.
  constexpr int kVectors = kTokens * Plan::kPieces > kIntegerTokens ? 1 : kTileVectors;

  // The number of spans that lie in both the same run and the same fold.
  constexpr int kSpans = smaller(Plan::kFold, kRun) / kSpan;
  constexpr int kFoldsInRun = kRun / kSpan / kSpans;

  const auto add_spans = [&](size_t s, int run, auto part, Sums& sums) LOWBIT_LAMBDA {
    constexpr int kFirstSpan = part * kSpans;
    const ActivationGroup<kEncoding>* tokens = x + part * x_stride;
    unroll<kTileVectors / kVectors * kSpans>([&](auto step) LOWBIT_LAMBDA {
      // If a compiler sees that two passes read the same activations, it saves them all on the stack in between.
      if constexpr (step == kSpans) asm("" : "+r"(tokens));
      accumulate_span<kEncoding, kSpan, kFirstSpan + step % kSpans, step / kSpans * kVectors, kVectors>(
          operands(s), scales[s], tokens, run, sums);
    });
  };
  [[maybe_unused]] const auto add_scaled_sum = [&](size_t s, int run, auto part, const Sums& sums) LOWBIT_LAMBDA {
    LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        totals[s][t][v] =
            scales[s].add_scaled_sum(totals[s][t][v], sums[t][v], x[part * x_stride + t], run * kFoldsInRun + part, v);
      }
    }
  };

  if constexpr (Plan::kWholeRow) {
    static_assert(kEncoding.group == kRun);
    LOWBIT_ROLLED for (size_t s = 0; s < streams; ++s) add_spans(s, 0, Index<0>{}, totals[s]);
  } else if constexpr (Plan::kFold <= kRun) {
    LOWBIT_ROLLED for (int run = 0; run < kEncoding.group / kRun; ++run, x += kFoldsInRun * x_stride) {
      // gcc unrolls two runs whatever it is told, and then has too few registers for a block of tokens.
      if constexpr (kEncoding.group > kRun && kTokens > 1) asm("" : "+r"(run));
      LOWBIT_ROLLED for (size_t s = 0; s < streams; ++s) {
        unroll<kFoldsInRun>([&](auto part) LOWBIT_LAMBDA {
          Sums sums = {};
          add_spans(s, run, part, sums);
          add_scaled_sum(s, run, part, sums);
        });
      }
    }
  } else {
    Sums sums[kStreams];
    LOWBIT_ROLLED for (size_t s = 0; s < streams; ++s) clear(sums[s]);
    LOWBIT_ROLLED for (int run = 0; run < Plan::kFold / kRun; ++run) {
      LOWBIT_ROLLED for (size_t s = 0; s < streams; ++s) add_spans(s, run, Index<0>{}, sums[s]);
    }
    LOWBIT_ROLLED for (size_t s = 0; s < streams; ++s) add_scaled_sum(s, 0, Index<0>{}, sums[s]);
  }
}

}  // namespace
}  // namespace lowbit
