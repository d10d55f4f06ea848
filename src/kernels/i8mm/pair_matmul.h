#pragma once

#include "kernels/generic/integer_group.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/whole_rows.h"
#include "kernels/i8mm/token_pairs.h"

/// Prefill by `smmla`, whose vector of sums is two tokens by two outputs: [t0 r0, t0 r1, t1 r0, t1 r1]. The sums keep
/// that shape until they are saved, and the scales are spread to match, so the scale step is the generic one.
///
/// Sums are indexed [2 * pair + half][vector], where `half` picks two of the four outputs in a vector of the tile.
namespace lowbit {
namespace {

/// A tile with all its unpacking done.
template <const Encoding& kEncoding>
struct PairTile {
  U8 operands[kEncoding.group / kOctet][2][kTileVectors];  ///< Two outputs by eight inputs each.
  TileScales<kEncoding> scales[2];

  LOWBIT_INLINE void unpack(const PackedTile<kEncoding>& tile) {
    if constexpr (!IntegerPlan<kEncoding>::kWholeRow) spread_scales(tile);
    for (int run = 0; run < kEncoding.group / kRun; ++run) {
      unroll<kRun / kOctet>([&](auto octet) LOWBIT_LAMBDA {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          const auto first = as<U32>(tile.template integers<2 * octet>(run, v));
          const auto second = as<U32>(tile.template integers<2 * octet + 1>(run, v));
          operands[run * kRun / kOctet + octet][0][v] = as<U8>(vzip1q_u32(first, second));
          operands[run * kRun / kOctet + octet][1][v] = as<U8>(vzip2q_u32(first, second));
        }
      });
    }
  }

 private:
  /// TileScales is nothing but vectors whose lanes are outputs.
  LOWBIT_INLINE void spread_scales(const PackedTile<kEncoding>& tile) {
    TileScales<kEncoding> plain;
    plain.unpack(tile);
    LOWBIT_UNROLL for (size_t at = 0; at < sizeof plain; at += kVectorBytes) {
      const auto four = load<uint64x2_t>(reinterpret_cast<const std::byte*>(&plain) + at);
      store(reinterpret_cast<std::byte*>(&scales[0]) + at, vzip1q_u64(four, four));
      store(reinterpret_cast<std::byte*>(&scales[1]) + at, vzip2q_u64(four, four));
    }
  }
};

/// From a token in each row to the shape of `smmla`, or back.
template <int kTokens, class Vector>
LOWBIT_INLINE void transpose_halves(Vector (&sums)[kTokens][kTileVectors]) {
  LOWBIT_UNROLL for (int t = 0; t < kTokens; t += 2) {
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const Vector first = sums[t][v];
      sums[t][v] = __builtin_shufflevector(first, sums[t + 1][v], 0, 1, 4, 5);
      sums[t + 1][v] = __builtin_shufflevector(first, sums[t + 1][v], 2, 3, 6, 7);
    }
  }
}

template <const Encoding& kEncoding>
class PairMatmul {
  static constexpr const Encoding& kTiles = kTilesOf<kEncoding>;
  using Plan = IntegerPlan<kTiles>;
  using Tile = PairTile<kTiles>;
  using Pair = TokenPair<kTiles>;
  static constexpr int kPairs = kPairsInBlock<kTiles>;
  static constexpr int kTokens = 2 * kPairs;
  using Sums = I32[kTokens][kTileVectors];

 public:
  /// Unpacks a panel once and runs every block of tokens over it.
  static void multiply(const Product& product) {
    auto* panel = reinterpret_cast<Tile*>(product.scratch);
    float short_block[kTokens * kTileRows];
    for_panels<kEncoding, sizeof *panel>(product, kTokens, [&](Panel& stretch) {
      for (size_t i = 0; i < stretch.count; ++i) panel[i].unpack({stretch.tiles + i * PackedTile<kTiles>::kBytes});
      const auto run = [&](size_t token, const OutputTile& out) LOWBIT_LAMBDA {
        stretch.upcoming.step();
        const Pair* x = block_at(product, token) + stretch.first * Plan::kFolds * kPairs;
        multiply_block(panel, stretch.count, x, stretch.first > 0, out);
      };
      size_t token = 0;
      for (; token + kTokens <= product.tokens; token += kTokens) run(token, {product, stretch.output, token});
      if (token == product.tokens) return;
      run(token, OutputTile(short_block));
      if (stretch.is_last) OutputTile(product, stretch.output, token).copy_from(short_block, product.tokens - token);
    });
    finish_whole_rows<kEncoding>(product, [&](size_t token) {
      return block_at(product, token / kTokens * kTokens)[token % kTokens / 2].scale[token % 2 * 2];
    });
  }

 private:
  LOWBIT_INLINE static const Pair* block_at(const Product& product, size_t first_token) {
    return reinterpret_cast<const Pair*>(product.prepared) +
           first_token / 2 * parts_of(product.inputs, kTiles.group) * Plan::kFolds;
  }

  LOWBIT_INLINE static void add_span(const Tile& tile, int fold, int span, const Pair* x, Sums& sums) {
    constexpr int kOctets = Plan::kSpan / kOctet;
    LOWBIT_UNROLL for (int i = 0; i < kOctets; ++i) {
      const auto& weights = tile.operands[fold * Plan::kFold / kOctet + span * kOctets + i];
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        const auto codes = load<int8x16_t>(x[t / 2].codes[span * kOctets + i]);
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          sums[t][v] = vmmlaq_s32(sums[t][v], codes, as<int8x16_t>(weights[t % 2][v]));
        }
      }
    }
  }

  LOWBIT_INLINE static void add_sub_groups(const Tile& tile, const Pair* x, Sums& sums) {
    LOWBIT_ROLLED for (int span = 0; span < Plan::kSpans; ++span) {
      Sums partials = {};
      add_span(tile, 0, span, x, partials);
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          sums[t][v] += partials[t][v] * tile.scales[t % 2].sub_scales[span][v];
        }
      }
    }
  }

  LOWBIT_INLINE static void add_fold(const Tile& tile, int fold, const Pair* x, F32 (&totals)[kTokens][kTileVectors]) {
    Sums sums = {};
    if constexpr (Plan::kSubGroups != 0) {
      add_sub_groups(tile, x, sums);
    } else {
      add_span(tile, fold, 0, x, sums);
    }
    LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        totals[t][v] = tile.scales[t % 2].fold_in(totals[t][v], sums[t][v], x[t / 2], fold, v);
      }
    }
  }

  [[gnu::noinline]] static void multiply_block(const Tile* panel, size_t tiles, const Pair* x, bool started,
                                               const OutputTile& out) {
    typename Plan::Total totals[kTokens][kTileVectors];
    clear(totals);
    if (started) out.resume(totals);
    transpose_halves(totals);
    LOWBIT_ROLLED for (const Tile* tile = panel; tile < panel + tiles; ++tile) {
      LOWBIT_ROLLED for (int fold = 0; fold < Plan::kFolds; ++fold, x += kPairs) {
        if constexpr (Plan::kWholeRow) {
          add_span(*tile, 0, 0, x, totals);
        } else {
          add_fold(*tile, fold, x, totals);
        }
      }
    }
    transpose_halves(totals);
    out.save(totals);
  }
};

}  // namespace
}  // namespace lowbit
