#pragma once

#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/trellises.h"

/// The decode kernel of a trellis encoding, which expands codes in registers as it reads them. More tokens share
/// expanded strips instead.
namespace lowbit {
namespace {

/// The input of `multiply_by_trellis`: that of the expanded encoding, with two of its tiles to one of ours.
template <const Encoding& kEncoding>
constexpr ActivationLayout kTrellisInput = [] {
  ActivationLayout form = kIntegerInput<*kEncoding.expands_to>;
  form.block_tokens = 1;
  form.tile_bytes *= TrellisTile<kEncoding>::kRuns;
  form.prepare = [](const InputBlock& block, std::byte* prepared) {
    for_folds<kRun, kEncoding.group>(
        block, [&](size_t /*token*/, size_t run, const float* x, Scaling scaling) LOWBIT_LAMBDA {
          reinterpret_cast<ActivationGroup<*kEncoding.expands_to>*>(prepared)[run].fill(x, scaling);
        });
  };
  return form;
}();

template <const Encoding& kEncoding, const Encoding& kExpanded = *kEncoding.expands_to>
[[gnu::noinline]] void multiply_trellis_strips(const MatmulArgs& product, const Streams streams, size_t token) {
  using Tile = TrellisTile<kEncoding>;
  using Plan = IntegerPlan<kExpanded>;
  const size_t tiles = parts_of(product.inputs, kEncoding.group);
  const auto* x = reinterpret_cast<const ActivationGroup<kExpanded>*>(product.prepared) + token * tiles * Tile::kRuns;
  const float x_scale = x->scale;
  const size_t count = kMostStreams == 1 ? 1 : streams.count;
  const size_t ahead = product.access.prefetch_bytes;
  const TileScales<kExpanded> no_scales{};
  I32 totals[kMostStreams][1][kTileVectors] = {};
  for (size_t at = 0; at < tiles * Tile::kBytes; at += Tile::kBytes, x += Tile::kRuns) {
    LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) {
      Tile tile(streams.strip(s), at);
      if (kMostStreams == 1 || ahead != 0) prefetch<Tile::kBytes>(streams.strip(s) + at + ahead);
      // Or else the compiler loads the activations once for all the streams, and saves them on the stack.
      asm("" : "+r"(x));
      I32 sums[1][kTileVectors] = {{totals[s][0][0], totals[s][0][1]}};
      unroll<Tile::kRuns * Plan::kSpans>([&](auto span) LOWBIT_LAMBDA {
        constexpr int kRunIndex = span / Plan::kSpans;
        const auto operand = [&](auto quad, int /*run*/, int v, int /*piece*/) LOWBIT_LAMBDA {
          if (quad * kEncoding.codes.low_bits % 8 == 0 && v == 0) tile.forget_loads();
          return tile.template expand<kRunIndex, quad>(v);
        };
        accumulate_span<kExpanded, Plan::kSpan, span % Plan::kSpans, 0, kTileVectors>(operand, no_scales, x + kRunIndex,
                                                                                      0, sums);
      });
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) totals[s][0][v] = sums[0][v];
    }
  }
  LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) {
    F32 results[1][kTileVectors];
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) results[0][v] = to_float(totals[s][0][v]) * x_scale;
    OutputTile(product, streams.output(s), token).save(results);
  }
}

template <const Encoding& kEncoding>
void multiply_by_trellis(const MatmulArgs& product) {
  for_streams(product, smaller(product.access.streams, kMostStreams), [&](const Streams& streams) LOWBIT_LAMBDA {
    for (size_t token = 0; token < product.tokens; ++token) multiply_trellis_strips<kEncoding>(product, streams, token);
  });
}

}  // namespace
}  // namespace lowbit
