#pragma once

#include "kernels/dotprod/block_fold.h"
#include "kernels/generic/integer_group.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/rows_by_encoding.h"
#include "kernels/generic/whole_rows.h"

/// The prefill kernel for `sdot` and `smmla`. Both take signed bytes, so unlike the generic panel this one needs no
/// lift. A Shape describes the instruction's operand layout:
///
///     kStep                        the inputs that it takes from one vector of activations
///     kTokensInVector              1, or 2 if a vector of sums is two tokens by two outputs
///     tokens(whole_row, nested)    the tokens in a block
///     arrange(quads)               turns a step's quads into operands, in place
///     add<nested>(sums, w, x)      accumulates kStep inputs
///     spread(four, part)           arranges four per-output values to match the lanes of sums[part][...]
///     transpose(sums)              converts between [token][output] and the layout of its sums
namespace lowbit {
namespace {

/// One fold of a tile, with all its unpacking done.
template <const Encoding& kEncoding, class Shape>
struct SignedFold {
  using Plan = IntegerPlan<kEncoding>;
  static constexpr int kQuads = Shape::kStep / kQuad;
  static constexpr int kSteps = Plan::kFold / Shape::kStep;
  /// Where a tile has several folds, each has just one plain scale.
  using Scales = std::conditional_t<(Plan::kFolds > 1), TileScales<encodings::kInt4>, TileScales<kEncoding>>;
  static_assert(Plan::kFolds == 1 || !kEncoding.has_offset);

  U8 operands[kSteps][kQuads][kTileVectors];
  /// Sub-scales are stored as differences s[i] - s[i + 1], each of which multiplies the running sum of sub-groups 0 to
  /// i. That saves clearing the sums after each sub-group. The products may wrap, since their total fits.
  Scales scales[Shape::kTokensInVector];

  LOWBIT_INLINE static void unpack(const PackedTile<kEncoding>& tile, SignedFold* folds) {
    if constexpr (!Plan::kWholeRow) unpack_scales(tile, folds);
    for (int run = 0; run < kEncoding.group / kRun; ++run) {
      unroll<kRun / Shape::kStep>([&](auto step_in_run) LOWBIT_LAMBDA {
        U8 quads[kQuads][kTileVectors];
        unroll<kQuads * kTileVectors>([&](auto i) LOWBIT_LAMBDA {
          quads[i / kTileVectors][i % kTileVectors] =
              tile.template integers<step_in_run * kQuads + i / kTileVectors>(run, i % kTileVectors);
        });
        Shape::arrange(quads);
        const unsigned step = run * kRun / Shape::kStep + step_in_run;
        __builtin_memcpy(folds[step / kSteps].operands[step % kSteps], quads, sizeof quads);
      });
    }
  }

 private:
  LOWBIT_INLINE static void unpack_scales(const PackedTile<kEncoding>& tile, SignedFold* folds) {
    TileScales<kEncoding> plain{};
    plain.unpack(tile);
    if constexpr (Plan::kSubGroups != 0) {
      LOWBIT_UNROLL for (int sub = 1; sub < Plan::kSubGroups; ++sub) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) plain.sub_scales[sub - 1][v] -= plain.sub_scales[sub][v];
      }
    }
    if constexpr (Plan::kFolds == 1) {
      folds->spread(&plain, sizeof plain);
    } else {
      LOWBIT_UNROLL for (int fold = 0; fold < Plan::kFolds; ++fold) {
        folds[fold].spread(plain.scale[fold % PackedTile<kEncoding>::kScales], sizeof(FloatTile));
      }
    }
  }

  /// Applies Shape::spread to a TileScales, which holds only vectors whose lanes are outputs, scales first.
  LOWBIT_INLINE void spread(const void* vectors, size_t bytes) {
    LOWBIT_UNROLL for (size_t at = 0; at < bytes; at += kVectorBytes) {
      const auto four = load<U32>(static_cast<const std::byte*>(vectors) + at);
      LOWBIT_UNROLL for (int part = 0; part < Shape::kTokensInVector; ++part) {
        store(reinterpret_cast<std::byte*>(scales + part) + at, Shape::spread(four, part));
      }
    }
  }
};

template <const Encoding& kEncoding, class Shape>
class SignedPanel {
  using Plan = IntegerPlan<kTilesOf<kEncoding>>;
  using Weights = SignedFold<kTilesOf<kEncoding>, Shape>;
  using Fold = BlockFold<kTilesOf<kEncoding>, Shape>;
  static constexpr int kTokens = Fold::kTokens;
  using Sums = I32[kTokens][kTileVectors];

 public:
  static constexpr MatmulKernel row() {
    const char* name = kEncoding.element == Element::trit ? "i2_s-panel" : "panel";
    return {name, kLayoutOf<kEncoding>, Fold::form(), Shape::kLeastTokens, multiply};
  }

 private:
  /// Unpacks a panel once and runs every block of tokens over it.
  static void multiply(const MatmulArgs& product) {
    auto* panel = reinterpret_cast<Weights*>(product.scratch);
    const auto* blocks = reinterpret_cast<const Fold*>(product.prepared);
    const size_t folds = Fold::count_for(product.inputs);
    float short_block[kTokens * kTileRows];
    for_panels<kEncoding, Plan::kFolds * sizeof *panel>(product, kTokens, [&](Panel& stretch) {
      constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
      for (size_t i = 0; i < stretch.count; ++i)
        Weights::unpack({stretch.tiles + i * kTileBytes}, panel + i * Plan::kFolds);
      const Fold* x = blocks + stretch.first * Plan::kFolds;
      for_whole_blocks<kTokens>(product, stretch, short_block,
                                [&](size_t /*token*/, const OutputTile& out) LOWBIT_LAMBDA {
                                  multiply_block(panel, stretch.count, x, stretch.first > 0, out);
                                  x += folds;
                                });
    });
    finish_whole_rows<kEncoding>(product, [&](size_t token) {
      return as<float>(blocks[token / kTokens * folds].numbers[0][token % kTokens][0]);
    });
  }

  LOWBIT_INLINE static void add_span(const Weights& weights, int span, const Fold& x, Sums& sums) {
    constexpr int kSteps = Plan::kSpan / Shape::kStep;
    LOWBIT_UNROLL for (int i = 0; i < kSteps; ++i) {
      Shape::template add<Plan::kSubGroups != 0>(sums, weights.operands[span * kSteps + i], x.codes[span * kSteps + i]);
    }
  }

  LOWBIT_INLINE static void add_sub_groups(const Weights& weights, const Fold& x, Sums& sums) {
    constexpr int kSpansInTurn = 2 * kRun / Plan::kSpan;
    Sums so_far = {};
    LOWBIT_ROLLED for (int first = 0; first < Plan::kSpans; first += kSpansInTurn) {
      unroll<kSpansInTurn>([&](auto i) LOWBIT_LAMBDA {
        add_span(weights, first + i, x, so_far);
        LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
          const auto& factors = weights.scales[t % Shape::kTokensInVector].sub_scales[first + i];
          LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
            sums[t][v] = as<I32>(as<U32>(sums[t][v]) + as<U32>(so_far[t][v]) * as<U32>(factors[v]));
          }
        }
      });
    }
  }

  LOWBIT_INLINE static void add_fold(const Weights& weights, const Fold& x, Sums& totals) {
    add_span(weights, 0, x, totals);
  }

  LOWBIT_INLINE static void add_fold(const Weights& weights, const Fold& x, F32 (&totals)[kTokens][kTileVectors]) {
    Sums sums = {};
    if constexpr (Plan::kSubGroups != 0) {
      add_sub_groups(weights, x, sums);
    } else {
      add_span(weights, 0, x, sums);
    }
    LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
      const auto& scales = weights.scales[t % Shape::kTokensInVector];
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        totals[t][v] = scales.add_scaled_sum(totals[t][v], sums[t][v], x.numbers_of(t), 0, v);
      }
    }
  }

  [[gnu::noinline]] static void multiply_block(const Weights* weights, size_t tiles, const Fold* x, bool started,
                                               const OutputTile& out) {
    constexpr int kFoldsInTurn = larger(kRun / Plan::kFold, 1);
    typename Plan::Total totals[kTokens][kTileVectors];
    clear(totals);
    if (started) {
      out.resume(totals);
      Shape::transpose(totals);
    }
    const Weights* end = weights + tiles * Plan::kFolds;
    LOWBIT_ROLLED for (; weights < end; weights += kFoldsInTurn, x += kFoldsInTurn) {
      LOWBIT_UNROLL for (int i = 0; i < kFoldsInTurn; ++i) add_fold(weights[i], x[i], totals);
    }
    Shape::transpose(totals);
    out.save(totals);
  }
};

template <class Shape>
constexpr MatmulRows add_signed_panels(const MatmulRows& earlier) {
  return for_each_encoding(earlier, []<const Encoding & kEncoding>(MatmulRows& rows) {
    if constexpr (kTilesOf<kEncoding>.element == Element::integer) rows.add(SignedPanel<kEncoding, Shape>::row());
  });
}

}  // namespace
}  // namespace lowbit
