#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/integer_group.h"
#include "kernels/generic/output_tile.h"

/// Integer weights against int8 activations.
namespace lowbit {
namespace {

template <const Encoding& kEncoding>
LOWBIT_INLINE const ActivationGroup<kEncoding>* token_block(const Product& product, size_t first_token) {
  return reinterpret_cast<const ActivationGroup<kEncoding>*>(product.prepared) +
         first_token * (product.inputs / IntegerPlan<kEncoding>::kFold);
}

template <const Encoding& kEncoding, int kTokens>
[[gnu::noinline]] void multiply_strip(const std::byte* strip, size_t groups, const ActivationGroup<kEncoding>* x,
                                      const OutputTile& out) {
  using Tile = PackedTile<kEncoding>;
  const std::byte* end = strip + groups * Tile::kBytes;
  F32 totals[kTokens][kTileVectors] = {};
  for (Tile tile{strip}; tile.bytes < end; tile.bytes += Tile::kBytes, x += kTokens * IntegerPlan<kEncoding>::kFolds) {
    prefetch_ahead<Tile::kCodesAt>(tile.bytes);
    TileScales<kEncoding> scales;
    scales.unpack(tile);
    const auto operand = [tile](auto quad, int run, int v, int piece) LOWBIT_LAMBDA {
      if (quad == 0 && v == 0 && piece == 0) {
        prefetch_ahead<Tile::kRunBytes>(tile.bytes + Tile::kCodesAt + run * Tile::kRunBytes);
      }
      return IntegerPlan<kEncoding>::template operand<quad>(tile, run, v, piece);
    };
    accumulate_tile(operand, scales, x, totals);
  }
  out.save(totals);
}

/// Runs the tokens from `first_token` on over one strip, as it is packed.
template <const Encoding& kEncoding>
LOWBIT_INLINE void multiply_packed(const Product& product, const std::byte* strip, size_t output, size_t first_token) {
  for_blocks<kIntegerTokens>(product.tokens - first_token, [&](size_t offset, auto tokens) LOWBIT_LAMBDA {
    const size_t token = first_token + offset;
    multiply_strip<kEncoding, tokens>(strip, product.inputs / kEncoding.group, token_block<kEncoding>(product, token),
                                      {product, output, token});
  });
}

/// Decode: unpacks weights in registers as they stream by.
template <const Encoding& kEncoding>
void multiply_fused(const Product& product) {
  const size_t strip_bytes = product.inputs / kEncoding.group * PackedTile<kEncoding>::kBytes;
  const std::byte* strip = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows, strip += strip_bytes) {
    multiply_packed<kEncoding>(product, strip, output, 0);
  }
}

/// A tile with all its unpacking done. A panel is as many of these as stay in the first-level cache.
template <const Encoding& kEncoding>
struct PanelTile {
  using Plan = IntegerPlan<kEncoding>;
  static constexpr int kRuns = kEncoding.group / kRun;

  U8 operands[kRuns][kRun / kQuad][kTileVectors][Plan::kPieces];
  TileScales<kEncoding> scales;

  LOWBIT_INLINE void unpack(const PackedTile<kEncoding>& tile) {
    scales.unpack(tile);
    for (int run = 0; run < kRuns; ++run) {
      unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          LOWBIT_UNROLL for (int p = 0; p < Plan::kPieces; ++p) {
            operands[run][quad][v][p] = Plan::template operand<quad>(tile, run, v, p);
          }
        }
      });
    }
  }
};

template <const Encoding& kEncoding>
[[gnu::noinline]] void multiply_panel_block(const PanelTile<kEncoding>* panel, size_t groups,
                                            const ActivationGroup<kEncoding>* x, bool started, const OutputTile& out) {
  F32 totals[kIntegerTokens][kTileVectors] = {};
  if (started) out.resume(totals);
  for (const PanelTile<kEncoding>* tile = panel; tile < panel + groups;
       ++tile, x += kIntegerTokens * IntegerPlan<kEncoding>::kFolds) {
    const auto operand = [tile](auto quad, int run, int v, int piece)
                             LOWBIT_LAMBDA { return tile->operands[run][quad][v][piece]; };
    accumulate_tile(operand, tile->scales, x, totals);
  }
  out.save(totals);
}

/// Prefill: unpacks a panel once and runs every whole block of tokens over it.
template <const Encoding& kEncoding>
void multiply_by_panel(const Product& product) {
  using Tile = PackedTile<kEncoding>;
  constexpr size_t kPanelGroups = larger<size_t>(1, kPanelBytes / sizeof(PanelTile<kEncoding>));
  static_assert(kPanelGroups * sizeof(PanelTile<kEncoding>) <= kMatmulScratchBytes);
  auto* panel = reinterpret_cast<PanelTile<kEncoding>*>(product.scratch);
  const size_t groups = product.inputs / kEncoding.group;
  const size_t panel_groups = even_share(groups, kPanelGroups);
  const size_t blocks = product.tokens / kIntegerTokens;

  const std::byte* next = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows) {
    const std::byte* strip = next;
    for (size_t first = 0; first < groups; first += panel_groups) {
      const size_t count = smaller(panel_groups, groups - first);
      for (size_t g = 0; g < count; ++g, next += Tile::kBytes) panel[g].unpack(Tile{next});
      SpreadPrefetch upcoming(next, panel_groups * Tile::kBytes, blocks);
      for (size_t token = 0; token < blocks * kIntegerTokens; token += kIntegerTokens) {
        upcoming.step();
        const auto* x =
            token_block<kEncoding>(product, token) + first * kIntegerTokens * IntegerPlan<kEncoding>::kFolds;
        multiply_panel_block(panel, count, x, first > 0, {product, output, token});
      }
    }
    multiply_packed<kEncoding>(product, strip, output, blocks * kIntegerTokens);
  }
}

}  // namespace
}  // namespace lowbit
