#pragma once

#include "kernels/amx/tiles.h"
#include "kernels/generic/integer_group.h"

/// AMX prefill for encodings with sub-groups, such as K-quants. The sub-scales are multiplied into the weights, so a
/// whole group of 256 accumulates in tile registers. Those products exceed a byte and are split into two: (high <<
/// kLowBits) + low.
namespace lowbit {
namespace {

constexpr int kNestedParts = kLargestGroup / kTileDepth;

/// The quantized activations of a block of tokens, for one group.
template <const Encoding& kEncoding>
struct alignas(kCacheLine) NestedBlock {
  static constexpr int kTerms = kEncoding.has_offset ? IntegerPlan<kEncoding>::kSubGroups / 2 : 1;

  int8_t codes[kNestedParts][kTileTokens][kTileDepth];
  /// Each token's `terms` and `scale`, as ActivationGroup defines them.
  struct {
    int32_t terms[kTerms];
    float scale;
  } numbers[kTileTokens];

  static void prepare(const InputBlock& block, std::byte* prepared) {
    auto* groups = reinterpret_cast<NestedBlock*>(prepared);
    // Padding tokens are multiplied too, and stale bytes could be denormals, which are slow.
    if (block.tokens < kTileTokens)
      __builtin_memset(prepared, 0, parts_of(block.inputs, kLargestGroup) * sizeof *groups);
    for_folds<kLargestGroup, kLargestGroup>(block, [groups](size_t token, size_t group, const float* x, Scaling scaling)
                                                       LOWBIT_LAMBDA { groups[group].fill(token, x, scaling); });
  }

 private:
  LOWBIT_INLINE void fill(size_t token, const float* x, Scaling scaling) {
    numbers[token].scale = scaling.scale;
    U32 sums[kLanes] = {};
    LOWBIT_UNROLL for (int i = 0; i < kLargestGroup / kLanes; ++i) {
      const I32 rounded = round_to_int(load<F32>(x + i * kLanes) * scaling.to_code);
      store_i8(codes[i * kLanes / kTileDepth][token] + i * kLanes % kTileDepth, rounded);
      sums[i * kLanes / kEncoding.sub_group] += as<U32>(rounded);
    }
    if constexpr (kEncoding.has_offset) {
      using Words [[gnu::vector_size(kVectorBytes / 2)]] = uint16_t;
      const Words by_sub_group = __builtin_convertvector(fold_each(sums, kPlus), Words);
      __builtin_memcpy(numbers[token].terms, &by_sub_group, sizeof numbers[token].terms);
    }
  }
};

template <const Encoding& kEncoding>
constexpr ActivationLayout kNestedInput{.block_tokens = kTileTokens,
                                        .fold = kEncoding.group,
                                        .token_bytes = 0,
                                        .tile_bytes = sizeof(NestedBlock<kEncoding>) / kTileTokens,
                                        .prepare = NestedBlock<kEncoding>::prepare};

/// An unpacked panel of just one group, since two would not fit L1.
template <const Encoding& kEncoding>
struct NestedPanel {
  static_assert(kEncoding.group == kLargestGroup);
  /// With offsets, codes (up to 5 bits) and sub-scales (up to 6) are unsigned, so splitting the sub-scale is enough.
  static constexpr bool kSplitsScale = kEncoding.has_offset;
  static constexpr int kLowBits = kSplitsScale ? 3 : 8;
  using High = std::conditional_t<kSplitsScale, uint8_t, int8_t>;

  U8 quads[kTileVectors][2][kLargestGroup / kQuad];  ///< [vector][low, high][quad]
  TileScales<kEncoding> scales;

  LOWBIT_INLINE void unpack(const PackedTile<kEncoding>& group) {
    scales.unpack(group);
    LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
      U16 sub_scales[kEncoding.group / kEncoding.sub_group];
      unroll<kEncoding.group / kEncoding.sub_group>(
          [&](auto sub) LOWBIT_LAMBDA { sub_scales[sub] = group.template sub_pair<sub, sub>(v); });
      LOWBIT_ROLLED for (int run = 0; run < kEncoding.group / kRun; ++run) {
        unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA {
          const U16 factors = sub_scales[run * (kRun / kEncoding.sub_group) + quad * kQuad / kEncoding.sub_group];
          const int index = run * (kRun / kQuad) + quad;
          split(as<U16>(group.template integers<quad>(run, v)), factors, quads[v][0][index], quads[v][1][index]);
        });
      }
    }
  }

 private:
  /// Multiplies the two bytes in each 16-bit word of `pairs` by `factors`, and splits each product into two bytes.
  LOWBIT_INLINE static void split(U16 pairs, U16 factors, U8& low, U8& high) {
    if constexpr (kSplitsScale) {
      low = as<U8>(pairs * (factors & uint16_t{(1 << kLowBits) - 1}));
      high = as<U8>(pairs * (factors >> kLowBits));
    } else {
      using Signed [[gnu::vector_size(kVectorBytes)]] = int16_t;
      const U16 even = as<U16>(as<Signed>(pairs << 8) >> 8) * factors;
      const U16 odd = as<U16>(as<Signed>(pairs) >> 8) * factors;
      low = as<U8>((even & 0xFF) | odd << 8);
      high = as<U8>(even >> 8 | (odd & 0xFF00));
    }
  }
};

/// Adds a part of the group's inputs to the two tiles of sums that belong to vector kVector.
template <int kVector, int kPart, const Encoding& kEncoding>
LOWBIT_INLINE void multiply_nested_part(const NestedPanel<kEncoding>& weights, const NestedBlock<kEncoding>& x) {
  constexpr int kLow = kSumTile + 2 * kVector;
  constexpr int kCodes = kCodeTile + kPart % 2;
  if constexpr (kPart == 0) unroll<2>([](auto piece) LOWBIT_LAMBDA { clear_tile<kLow + piece>(); });
  load_tile<kCodes>(x.codes[kPart], kTileDepth);
  load_tile<kWeightTile>(weights.quads[kVector][0] + kPart * (kTileDepth / kQuad), kVectorBytes);
  multiply_tiles<kLow, kCodes, kWeightTile, uint8_t>();
  load_tile<kWeightTile + 1>(weights.quads[kVector][1] + kPart * (kTileDepth / kQuad), kVectorBytes);
  multiply_tiles<kLow + 1, kCodes, kWeightTile + 1, typename NestedPanel<kEncoding>::High>();
}

/// A three-stage software pipeline. While AMX multiplies one vector of outputs for a block of tokens, the other
/// vector's sums are stored, and AVX-512 scales this vector's sums for the previous block.
template <const Encoding& kEncoding>
[[gnu::noinline]] void multiply_nested_panel(const MatmulArgs& product, Panel& panel) {
  constexpr int kPartTokens = kTileTokens / kNestedParts;
  const auto& weights = *reinterpret_cast<const NestedPanel<kEncoding>*>(product.scratch);
  const size_t groups = parts_of(product.inputs, kEncoding.group);
  const size_t blocks = parts_of(product.tokens, kTileTokens);
  const bool resumes = panel.first > 0;
  const auto* x = reinterpret_cast<const NestedBlock<kEncoding>*>(product.prepared) + panel.first;
  SumTile sums[kTileVectors][2];
  OutputWindow<kTileTokens, kTileVectors>::Spare spare;

  const auto advance_tiles = [&](auto v, auto part, const NestedBlock<kEncoding>* block) LOWBIT_LAMBDA {
    if (block != nullptr) multiply_nested_part<v, part>(weights, *block);
    if constexpr (part == 1 || part == 2)
      store_tile<kSumTile + 2 * (1 - v) + part - 1>(sums[1 - v][part - 1], kVectorBytes);
  };
  unroll<kTileVectors * kNestedParts>(
      [&](auto i) LOWBIT_LAMBDA { advance_tiles(Index<i / kNestedParts>{}, Index<i % kNestedParts>{}, x); });
  for (size_t block = 0; block < blocks; ++block, x += groups) {
    const NestedBlock<kEncoding>* next = block + 1 < blocks ? x + groups : nullptr;
    const OutputWindow<kTileTokens, kTileVectors> y(product, panel.output, block * kTileTokens, resumes, spare);
    if (!resumes) y.prefetch_next();
    panel.upcoming.step();
    unroll<kTileVectors>([&](auto v) LOWBIT_LAMBDA {
      const TileScales<kEncoding> scales = weights.scales;
      unroll<kNestedParts>([&](auto part) LOWBIT_LAMBDA {
        constexpr int kFirst = part * kPartTokens;
        advance_tiles(v, part, next);
        F32 totals[kPartTokens];
        y.start(kFirst, v, resumes, totals);
        LOWBIT_UNROLL for (int t = 0; t < kPartTokens; ++t) {
          const U32 sum = as<U32>(sums[v][0][kFirst + t]) + (as<U32>(sums[v][1][kFirst + t]) << weights.kLowBits);
          totals[t] = scales.add_scaled_sum(totals[t], as<I32>(sum), x->numbers[kFirst + t], 0, v);
        }
        y.save(kFirst, v, totals);
      });
    });
    y.close();
  }
}

template <const Encoding& kEncoding>
void multiply_by_nested_panel(const MatmulArgs& product) {
  static_assert(sizeof(NestedPanel<kEncoding>) <= kMatmulScratchBytes);
  const ConfiguredTiles<kTileDepth> tiles;
  for_panels_by_stretch<kEncoding>(product, kEncoding.group, kTileTokens, [&](Panel& panel) {
    reinterpret_cast<NestedPanel<kEncoding>*>(product.scratch)->unpack({panel.tiles});
    multiply_nested_panel<kEncoding>(product, panel);
  });
}

}  // namespace
}  // namespace lowbit
