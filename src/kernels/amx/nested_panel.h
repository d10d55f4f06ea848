#pragma once

#include "kernels/amx/tiles.h"
#include "kernels/generic/integer_group.h"

/// Encodings with sub-groups. With the sub-scales multiplied into the weights, a whole group of 256 stays in the tiles.
/// Those products take 16 bits, so they go as two bytes: 256 * high + low, where only `high` has a sign.
namespace lowbit {
namespace {

constexpr size_t kNestedTokens = 2 * kTileTokens;

/// Each token's codes start a cache line, as rows of tiles should.
template <const Encoding& kEncoding>
struct alignas(kCacheLine) AlignedGroup : ActivationGroup<kEncoding> {};

template <const Encoding& kEncoding>
constexpr InputForm kNestedInput{.block_tokens = kNestedTokens,
                                 .fold = kEncoding.group,
                                 .token_bytes = 0,
                                 .tile_bytes = sizeof(AlignedGroup<kEncoding>),
                                 .prepare = quantize_block<AlignedGroup<kEncoding>>};

/// One group, since two would not stay in the first-level cache.
template <const Encoding& kEncoding>
struct NestedPanel {
  using Pieces = U8[2];

  Pieces quads[kTileVectors][kEncoding.group / kQuad];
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
          split(group.template integers<quad>(run, v), factors, quads[v][run * (kRun / kQuad) + quad]);
        });
      }
    }
  }

 private:
  LOWBIT_INLINE static void split(U8 integers, U16 factors, Pieces& pieces) {
    using Signed [[gnu::vector_size(kVectorBytes)]] = int16_t;
    const U16 even = as<U16>(as<Signed>(as<U16>(integers) << 8) >> 8) * factors;
    const U16 odd = as<U16>(as<Signed>(integers) >> 8) * factors;
    pieces[0] = as<U8>((even & 0xFF) | odd << 8);
    pieces[1] = as<U8>(even >> 8 | (odd & 0xFF00));
  }
};

/// One vector of outputs for one block of tokens, which fills the four tiles of sums with its two pieces.
template <const Encoding& kEncoding>
struct NestedStep {
  static constexpr int kParts = kEncoding.group / kTileDepth;
  static constexpr int kPartTokens = kNestedTokens / kParts;
  using Sums = I32[2][kNestedTokens];

  size_t token;
  int vector;
  /// A short block has the room of a whole one, so absent tokens can be read. Their results go nowhere.
  const AlignedGroup<kEncoding>* x;

  LOWBIT_INLINE NestedStep(const Product& product, size_t group, size_t first_token, int v)
      : token(first_token),
        vector(v),
        x(reinterpret_cast<const AlignedGroup<kEncoding>*>(product.prepared) +
          token * parts_of(product.inputs, kEncoding.group) + group * smaller(kNestedTokens, product.tokens - token)) {}

  LOWBIT_INLINE void multiply(const NestedPanel<kEncoding>& weights, int part) const {
    if (part == 0) unroll<4>([](auto i) LOWBIT_LAMBDA { clear_tile<kSumTile + i>(); });
    const auto load_codes = [&](auto half) LOWBIT_LAMBDA {
      load_tile<kCodeTile + half>(x[half * kTileTokens].codes + part * kTileDepth, sizeof *x);
    };
    multiply_square<uint8_t>(load_codes, weights.quads[vector] + part * (kTileDepth / kQuad));
  }

  LOWBIT_INLINE static void store_sums(Sums& sums) {
    unroll<4>([&](auto i) LOWBIT_LAMBDA { store_tile<kSumTile + i>(&sums[i % 2][i / 2 * kTileTokens], kVectorBytes); });
  }

  /// All its totals are stored at the end, so that the scales stay in registers until then.
  LOWBIT_INLINE void fold_in(const NestedPanel<kEncoding>& weights, const Sums& sums, int first, bool resumes,
                             const Patch<kNestedTokens, 1>& y) const {
    F32 totals[kPartTokens];
    y.start(first, resumes, totals);
    LOWBIT_UNROLL for (int t = 0; t < kPartTokens; ++t) {
      const U32 sum = as<U32>(sums[0][first + t]) + (as<U32>(sums[1][first + t]) << 8);
      totals[t] = weights.scales.fold_in(totals[t], as<I32>(sum), x[first + t], 0, vector);
    }
    y.save(first, totals);
  }
};

/// While the tiles multiply a part of one step's inputs, the vector units fold a part of the previous step's tokens.
template <const Encoding& kEncoding>
[[gnu::noinline]] void multiply_nested_panel(const Product& product, Panel& panel) {
  using Step = NestedStep<kEncoding>;
  const auto& weights = *reinterpret_cast<const NestedPanel<kEncoding>*>(product.scratch);
  const int vectors = vectors_in(product, panel);
  const bool resumes = panel.first > 0;
  typename Step::Sums sums;
  Patch<kNestedTokens, 1>::Spare spare;

  Step step(product, panel.first, 0, 0);
  for (int part = 0; part < Step::kParts; ++part) step.multiply(weights, part);
  for (bool goes_on = true; goes_on;) {
    Step::store_sums(sums);
    const int next_vector = step.vector + 1 < vectors ? step.vector + 1 : 0;
    const size_t next_token = next_vector == 0 ? step.token + kNestedTokens : step.token;
    goes_on = next_token < product.tokens;
    const Step next = goes_on ? Step(product, panel.first, next_token, next_vector) : step;
    const Patch<kNestedTokens, 1> y(product, panel.output + step.vector * kLanes, step.token, resumes, spare);
    LOWBIT_ROLLED for (int part = 0, first = 0; part < Step::kParts; ++part, first += Step::kPartTokens) {
      if (goes_on) next.multiply(weights, part);
      if (step.token + first < product.tokens) step.fold_in(weights, sums, first, resumes, y);
    }
    y.close();
    y.prefetch_next();
    if (step.vector == 0) panel.upcoming.step();
    step = next;
  }
}

template <const Encoding& kEncoding>
void multiply_by_nested_panel(const Product& product) {
  static_assert(sizeof(NestedPanel<kEncoding>) <= kMatmulScratchBytes);
  const ConfiguredTiles<kTileDepth> tiles;
  for_panels_by_stretch<kEncoding, kEncoding.group>(product, kNestedTokens, [&](Panel& panel) {
    reinterpret_cast<NestedPanel<kEncoding>*>(product.scratch)->unpack({panel.tiles});
    multiply_nested_panel<kEncoding>(product, panel);
  });
}

}  // namespace
}  // namespace lowbit
