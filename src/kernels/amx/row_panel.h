#pragma once

#include "kernels/amx/tiles.h"
#include "kernels/generic/activations.h"
#include "kernels/generic/whole_rows.h"

/// AMX prefill for encodings whose row is one integer sum. The sums stay in tile registers for a whole panel, and are
/// kept in y between panels.
namespace lowbit {
namespace {

/// A prepared block is one RowScales, and then a RowStep for each kTileDepth inputs.
constexpr size_t kRowTokens = 2 * kTileTokens;
using RowScales = float[kRowTokens];
using RowStep = int8_t[kRowTokens][kTileDepth];

/// The inputs in a panel, which makes it 32 KB of weights.
constexpr size_t kRowPanelInputs = 1024;
using RowWeights = U8[kTileVectors];

inline void quantize_rows(const InputBlock& block, std::byte* prepared) {
  auto* steps = reinterpret_cast<RowStep*>(prepared + sizeof(RowScales));
  for_folds<kTileDepth, kTileDepth>(block,
                                    [&](size_t token, size_t step, const float* x, Scaling scaling) LOWBIT_LAMBDA {
                                      store(prepared + token * sizeof(float), scaling.scale);
                                      quantize_span<kTileDepth>(x, scaling.to_code, steps[step][token]);
                                    });
}

/// Each token has room for one extra run, since its last step is padded with zeros.
constexpr ActivationLayout kRowInput{.block_tokens = kRowTokens,
                                     .fold = 0,
                                     .token_bytes = sizeof(float) + kRun,
                                     .tile_bytes = kRun,
                                     .prepare = quantize_rows};

LOWBIT_INLINE const std::byte* row_block(const MatmulArgs& product, size_t first_token) {
  return product.prepared + first_token * (kRowInput.token_bytes + parts_of(product.inputs, kRun) * kRun);
}

/// Adds kTileDepth inputs to all four tiles of sums: 32 tokens by two vectors of weights. The CPU does not rename tile
/// registers, so each is loaded just before its first use, when the previous step is most likely done with it.
LOWBIT_INLINE void multiply_square(const RowStep& codes, const RowWeights* weights) {
  stream_tile<kCodeTile>(codes[0], kTileDepth);
  load_tile<kWeightTile>(&weights[0][0], sizeof *weights);
  multiply_tiles<kSumTile, kCodeTile, kWeightTile>();
  load_tile<kWeightTile + 1>(&weights[0][1], sizeof *weights);
  multiply_tiles<kSumTile + 1, kCodeTile, kWeightTile + 1>();
  stream_tile<kCodeTile + 1>(codes[kTileTokens], kTileDepth);
  multiply_tiles<kSumTile + 2, kCodeTile + 1, kWeightTile>();
  multiply_tiles<kSumTile + 3, kCodeTile + 1, kWeightTile + 1>();
}

/// With an odd number of runs, the stale weights after them in the scratch are multiplied by zero activations.
[[gnu::noinline]] inline void multiply_row_panel(const MatmulArgs& product, Panel& panel) {
  constexpr size_t kRunsInStep = kTileDepth / kRun;
  const auto* weights = reinterpret_cast<const RowWeights(*)[kTileDepth / kQuad]>(product.scratch);
  const size_t steps = parts_of(panel.count, kRunsInStep);
  const bool resumes = panel.first > 0;
  OutputWindow<kRowTokens, kTileVectors>::Spare spare;
  for (size_t token = 0; token < product.tokens; token += kRowTokens) {
    const OutputWindow<kRowTokens, kTileVectors> y(product, panel.output, token, resumes, spare);
    unroll<4>([&](auto i) LOWBIT_LAMBDA {
      resumes ? load_tile<kSumTile + i>(y.at(i / 2 * kTileTokens, i % 2), y.row_bytes()) : clear_tile<kSumTile + i>();
    });
    const RowStep* x =
        reinterpret_cast<const RowStep*>(row_block(product, token) + sizeof(RowScales)) + panel.first / kRunsInStep;
    LOWBIT_ROLLED for (size_t step = 0; step < steps; ++step) multiply_square(x[step], weights[step]);
    y.prefetch_next();
    panel.upcoming.step();
    unroll<4>([&](auto i) LOWBIT_LAMBDA { store_tile<kSumTile + i>(y.at(i / 2 * kTileTokens, i % 2), y.row_bytes()); });
    y.close();
  }
}

template <const Encoding& kEncoding>
void multiply_by_row_panel(const MatmulArgs& product) {
  using Group = PackedTile<kTilesOf<kEncoding>>;
  static_assert(kEncoding.group == kRun && kRowPanelInputs * kTileRows <= kMatmulScratchBytes);
  auto* runs = reinterpret_cast<RowWeights(*)[kRun / kQuad]>(product.scratch);
  const ConfiguredTiles<kTileDepth> tiles;
  for_panels_by_stretch<kEncoding>(product, kRowPanelInputs, kRowTokens, [&](Panel& panel) {
    for (size_t run = 0; run < panel.count; ++run) {
      const Group group{panel.tiles + run * Group::kBytes};
      unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) runs[run][quad][v] = group.template integers<quad>(0, v);
      });
    }
    multiply_row_panel(product, panel);
  });
  finish_whole_rows<kEncoding>(product, [&](size_t token) {
    return load<float>(row_block(product, token - token % kRowTokens) + token % kRowTokens * sizeof(float));
  });
}

}  // namespace
}  // namespace lowbit
