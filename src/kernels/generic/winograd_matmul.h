#pragma once

#include "kernels/generic/activations.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/whole_rows.h"

/// The prefill kernel for int8 weights, on instruction sets whose `dot` would have to split each into two nibbles.
///
/// Winograd's inner product gets two products from one multiplication:
///
///     w x + v y = (w + y) (v + x) - w v - x y
///
/// Of the last two terms, one depends on the weights alone and one on the activations alone, so each is summed once. In
/// 16-bit words this takes as many instructions as the nibbles do, but only one in four is a multiplication, and
/// additions can go to any port. Input i of a run pairs with input i + 16.
namespace lowbit {
namespace {

constexpr int kHalfRun = kRun / 2;

/// 128-bit instruction sets are excluded, since they lack a single instruction for `dot_pairs`. A tile must be one fold
/// with no offset, and any sub-scale must cover a run.
template <const Encoding& kEncoding>
constexpr bool kTakesWinograd =
    IntegerPlan<kEncoding>::kPieces == 2 && kLanes > 4 && IntegerPlan<kEncoding>::kFolds == 1 &&
    !kEncoding.has_offset && (kEncoding.sub_group == 0 || kEncoding.sub_group == kRun);

/// One token's fold as int16 codes. A block of tokens is stored [fold][token], with the stride of a full block.
template <size_t kFold>
struct WordFold {
  int16_t codes[kFold];
  uint32_t own_products;
  float scale;

  LOWBIT_INLINE void fill(const float* x, Scaling scaling) {
    using Words [[gnu::vector_size(kVectorBytes / 2)]] = int16_t;
    const auto quantize = [&](size_t i) LOWBIT_LAMBDA {
      const I32 rounded = round_to_int(load<F32>(x + i) * scaling.to_code);
      store(codes + i, __builtin_convertvector(rounded, Words));
      return as<U32>(rounded);
    };
    U32 products{};
    for (size_t run = 0; run < kFold; run += kRun) {
      LOWBIT_UNROLL for (size_t i = 0; i < kHalfRun; i += kLanes) {
        products += quantize(run + i) * quantize(run + i + kHalfRun);
      }
    }
    own_products = fold(products, kPlus);
    scale = scaling.scale;
  }
};

template <const Encoding& kEncoding>
class WinogradPanel {
  using Plan = IntegerPlan<kEncoding>;
  using Fold = WordFold<Plan::kFold>;
  static_assert(kTakesWinograd<kEncoding>);

 public:
  static constexpr MatmulKernel row() {
    const ActivationLayout input{.block_tokens = kTokens,
                                 .fold = kFoldOf<kEncoding>,
                                 .token_bytes = 0,
                                 .tile_bytes = sizeof(Fold),
                                 .prepare = prepare};
    return {"panel", kLayoutOf<kEncoding>, input, 4 * kTokens, multiply};
  }

 private:
  static constexpr int kTokens = kIntegerTokens;
  static constexpr int kRuns = kEncoding.group / kRun;
  static constexpr int kSteps = kHalfRun / 2;

  /// An unpacked tile, with the sub-scales multiplied in. A weight is within ±127 * 32, so weight + activation fits 16
  /// bits. Intermediate sums may wrap, since the result fits 32 bits.
  struct Tile {
    U16 words[kRuns][2 * kSteps][kTileVectors];
    U32 own_products[kTileVectors];
    FloatTile scales[1];

    LOWBIT_INLINE void unpack(const PackedTile<kEncoding>& tile) {
      tile.load_scales(scales);
      LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
        U16 sub_scales[kRuns];
        unroll<Plan::kSubGroups>([&](auto sub)
                                     LOWBIT_LAMBDA { sub_scales[sub] = tile.template sub_pair<sub, sub>(v); });
        U32 products{};
        LOWBIT_ROLLED for (int run = 0; run < kRuns; ++run) {
          const auto widen = [&](U8 lifted) LOWBIT_LAMBDA {
            const U16 integers = as<U16>(lifted) - uint16_t{Plan::kLift};
            return Plan::kSubGroups == 0 ? integers : integers * sub_scales[run];
          };
          unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA {
            const U8 lifted = tile.template lifted<quad, Plan::kLift>(run, v);
            words[run][2 * quad][v] = widen(pick_bytes<0, kNone, 1, kNone>(lifted));
            words[run][2 * quad + 1][v] = widen(pick_bytes<2, kNone, 3, kNone>(lifted));
          });
          LOWBIT_UNROLL for (int i = 0; i < kSteps; ++i) {
            products += as<U32>(dot_pairs(words[run][i][v], words[run][i + kSteps][v]));
          }
        }
        own_products[v] = -products;
      }
    }
  };

  static void prepare(const InputBlock& block, std::byte* prepared) {
    for_folds<Plan::kFold, kEncoding.group>(
        block, [&](size_t token, size_t fold, const float* x, Scaling scaling)
                   LOWBIT_LAMBDA { reinterpret_cast<Fold*>(prepared)[fold * kTokens + token].fill(x, scaling); });
  }

  static void multiply(const MatmulArgs& product) {
    auto* panel = reinterpret_cast<Tile*>(product.scratch);
    const auto* blocks = reinterpret_cast<const Fold*>(product.prepared);
    const size_t folds = parts_of(product.inputs, kEncoding.group);
    float short_block[kTokens * kTileRows];
    for_panels<kEncoding, sizeof *panel>(product, kTokens, [&](Panel& stretch) {
      for (size_t i = 0; i < stretch.count; ++i) panel[i].unpack({stretch.tiles + i * PackedTile<kEncoding>::kBytes});
      for_whole_blocks<kTokens>(product, stretch, short_block, [&](size_t token, const OutputTile& out) LOWBIT_LAMBDA {
        multiply_block(panel, stretch.count, blocks + token * folds + stretch.first * kTokens, kTokens * folds,
                       stretch.first > 0, out);
      });
    });
    finish_whole_rows<kEncoding>(
        product, [&](size_t token) { return blocks[token / kTokens * kTokens * folds + token % kTokens].scale; });
  }

  LOWBIT_INLINE static void add_run(const Tile& tile, int run, const Fold* x, U32 (&sums)[kTokens][kTileVectors]) {
    const auto two_codes = [&](int t, int index) LOWBIT_LAMBDA {
      return as<U16>(splat(load<int32_t>(x[t].codes + run * kRun + 2 * index)));
    };
    LOWBIT_UNROLL for (int i = 0; i < kSteps; ++i) {
      U16 early[kTileVectors];
      U16 late[kTileVectors];
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        early[v] = as<U16>(pinned(as<U32>(tile.words[run][i][v])));
        late[v] = as<U16>(pinned(as<U32>(tile.words[run][i + kSteps][v])));
      }
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        const U16 x_early = two_codes(t, i);
        const U16 x_late = two_codes(t, i + kSteps);
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          sums[t][v] = pinned(sums[t][v] + as<U32>(dot_pairs(early[v] + x_late, late[v] + x_early)));
        }
      }
    }
  }

  [[gnu::noinline]] static void multiply_block(const Tile* panel, size_t tiles, const Fold* x, size_t next_block,
                                               bool started, const OutputTile& out) {
    typename Plan::Total totals[kTokens][kTileVectors];
    clear(totals);
    if (started) out.resume(totals);
    for (const Tile* tile = panel; tile < panel + tiles; ++tile, x += kTokens) {
      // Sums and operands fill 16 registers, so this keeps the totals in memory.
      if constexpr (kVectorRegisters <= 16) asm("" : "+m"(totals));
      U32 sums[kTokens][kTileVectors];
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[t][v] = tile->own_products[v] - x[t].own_products;
      }
      LOWBIT_ROLLED for (int run = 0; run < kRuns; ++run) {
        constexpr size_t kShare = kTokens * sizeof(Fold) / kRuns;
        prefetch<kShare>(reinterpret_cast<const std::byte*>(x + next_block) + run * kShare);
        add_run(*tile, run, x, sums);
      }
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          if constexpr (Plan::kWholeRow) {
            totals[t][v] = as<I32>(as<U32>(totals[t][v]) + sums[t][v]);
          } else {
            totals[t][v] = fma(to_float(as<I32>(sums[t][v])) * tile->scales[0][v], splat(x[t].scale), totals[t][v]);
          }
        }
      }
    }
    out.save(totals);
  }
};

}  // namespace
}  // namespace lowbit
