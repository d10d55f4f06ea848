#pragma once

#include "kernels/generic/caching.h"
#include "kernels/sme/outer_products.h"

/// The SME prefill kernel. NEON unpacks a panel, so one streaming-mode loop serves every encoding.
namespace lowbit {
namespace {

/// The panel kernel's `min_tokens`: more than one pass of the decode kernel takes.
constexpr size_t kPanelTokens = 17;

struct PanelRun {
  int32_t quads[kQuadsInRun][kMatrixUnitOutputs];
  float scales[kMatrixUnitOutputs];
};

struct PanelWeights {
  static constexpr int kQuadsInWord = 1;

  const PanelRun* runs;

  LOWBIT_INLINE svint8x4_t quads(size_t run, int word, int64_t output) const __arm_streaming {
    return svset4(svundef4_s8(), 0, svreinterpret_s8(svld1(first_lanes(16), runs[run].quads[word] + output)));
  }

  LOWBIT_INLINE svfloat32_t scales(size_t run, int64_t output) const __arm_streaming {
    return svld1(first_lanes(16), runs[run].scales + output);
  }
};

template <bool kWholeRow>
[[gnu::noinline]] __arm_locally_streaming __arm_new(LOWBIT_SME_STATE) void stream_panel(const PanelRun* runs,
                                                                                        const Pass& shared) {
  const Pass pass = shared;
  run_pass<kWholeRow, kWholeRow ? 2 : 1>(PanelWeights{runs}, pass);
}

/// Unpacks `count` tiles of one strip into the panel's columns from `column` on.
template <const Encoding& kEncoding>
LOWBIT_INLINE void unpack_strip(const std::byte* tiles, size_t count, size_t column, PanelRun* to) {
  using Tile = PackedTile<kEncoding>;
  for (Tile tile{tiles}; tile.bytes < tiles + count * Tile::kBytes; tile.bytes += Tile::kBytes) {
    FloatTile scales[1];
    tile.load_scales(scales);
    for (int run = 0; run < kEncoding.group / kRun; ++run, ++to) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        if (kEncoding.scale != ScaleType::none) store(to->scales + column + v * kLanes, scales[0][v]);
        unroll<kQuadsInRun>([&](auto quad) LOWBIT_LAMBDA {
          store(to->quads[quad] + column + v * kLanes, tile.template integers<quad>(run, v));
        });
      }
    }
  }
}

/// The matrix unit reads from the second-level cache, so a panel is as large as the scratch.
template <const Encoding& kEncoding, void (*kStream)(const PanelRun* runs, const Pass& pass)>
void multiply_by_matrix_panel(const MatmulArgs& product) {
  constexpr const Encoding& kTiles = kTilesOf<kEncoding>;
  constexpr size_t kRuns = kTiles.group / kRun;
  constexpr size_t kTilesAt = kLayoutOf<kEncoding>.tiles_at();
  auto* panel = reinterpret_cast<PanelRun*>(product.scratch);
  const size_t tiles = parts_of(product.inputs, kTiles.group);
  const size_t share = even_share(tiles, kMatmulScratchBytes / sizeof(PanelRun) / kRuns);

  Pass pass = whole_product<kEncoding>(product);
  for (size_t output = 0; output < product.outputs; output += kMatrixUnitOutputs) {
    const size_t outputs = smaller(kMatrixUnitOutputs, product.outputs - output);
    pass.outputs = static_cast<int64_t>(outputs);
    pass.y = product.y + output;
    for (size_t first = 0; first < tiles; first += share) {
      const size_t count = smaller(share, tiles - first);
      for (size_t column = 0; column < outputs; column += kTileRows) {
        const std::byte* strip = product.weights + (output + column) / kTileRows * product.strip_bytes;
        unpack_strip<kTiles>(strip + kTilesAt + first * PackedTile<kTiles>::kBytes, count, column, panel);
      }
      pass.first_run = first * kRuns;
      pass.runs = count * kRuns;
      kStream(panel, pass);
    }
  }
  finish_product<kEncoding>(product);
}

}  // namespace
}  // namespace lowbit
