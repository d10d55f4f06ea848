#pragma once

#include "kernels/generic/integer_group.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/streams.h"
#include "kernels/generic/whole_rows.h"

/// Integer weights against int8 activations.
namespace lowbit {
namespace {

template <const Encoding& kEncoding>
LOWBIT_INLINE const ActivationGroup<kEncoding>* token_block(const MatmulArgs& product, size_t first_token) {
  return reinterpret_cast<const ActivationGroup<kEncoding>*>(product.prepared) +
         first_token * parts_of(product.inputs, kEncoding.group) * IntegerPlan<kEncoding>::kFolds;
}

template <const Encoding& kEncoding, size_t kBlockTokens>
LOWBIT_INLINE void finish_blocks(const MatmulArgs& product) {
  finish_whole_rows<kEncoding>(product, [&](size_t token) {
    const size_t offset = token % kBlockTokens;
    return token_block<kEncoding>(product, token - offset)[offset].scale;
  });
}

template <const Encoding& kEncoding, int kTokens>
[[gnu::noinline]] void multiply_strips(const MatmulArgs& product, const Streams streams, const TokenSlice tokens,
                                       const PassPrefetch lookahead) {
  using Tile = PackedTile<kEncoding>;
  using Plan = IntegerPlan<kEncoding>;
  constexpr size_t kRuns = kEncoding.group / kRun;
  constexpr size_t kBytesPerRun = Tile::kBytes / kRuns;
  const ActivationGroup<kEncoding>* x = token_block<kEncoding>(product, tokens.block) + tokens.offset;
  const size_t bytes = parts_of(product.inputs, kEncoding.group) * Tile::kBytes;
  const size_t count = kMostStreams == 1 ? 1 : streams.count;
  const size_t step = lookahead.step(kBytesPerRun);
  typename Plan::Total totals[kMostStreams][kTokens][kTileVectors];
  // NOLINTNEXTLINE(modernize-loop-convert): on x86, fewer streams may be in use than the array has room for.
  LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) clear(totals[s]);

  size_t ahead = lookahead.start;
  for (size_t at = 0; at < bytes; at += Tile::kBytes, ahead += kRuns * step, x += tokens.block_size * Plan::kFolds) {
    TileScales<kEncoding> scales[kMostStreams];
    LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) scales[s].unpack(Tile{streams.strip(s) + at});
    const auto operands = [&](size_t s) LOWBIT_LAMBDA {
      return [&, strip = streams.strip(s)](auto quad, int run, int v, int piece) LOWBIT_LAMBDA {
        if (quad == 0 && v == 0 && piece == 0 && lookahead.is_on()) prefetch<kBytesPerRun>(strip + ahead + run * step);
        return Plan::template operand<quad>(Tile{strip + at}, run, v, piece);
      };
    };
    accumulate_tiles(count, operands, scales, x, tokens.block_size, totals);
  }
  LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) OutputTile(product, streams.output(s), tokens.first())
      .save(totals[s], tokens.left());
}

/// Multiplies the tokens from `first_token` on by one packed strip, which is already in the CPU's cache.
template <const Encoding& kEncoding>
void multiply_packed(const MatmulArgs& product, const std::byte* strip, size_t output, size_t first_token) {
  for_few_tokens<kIntegerTokens, kPassTokens>(product, first_token, [&](TokenSlice tokens, auto count) LOWBIT_LAMBDA {
    multiply_strips<kEncoding, count>(product, one_stream(strip, output), tokens, {});
  });
}

/// The decode kernel, which unpacks weights in registers as it reads them.
template <const Encoding& kEncoding>
void multiply_fused(const MatmulArgs& product) {
  for_streamed_passes(product,
                      [&](const Streams& streams, TokenSlice tokens, auto count, PassPrefetch lookahead)
                          LOWBIT_LAMBDA { multiply_strips<kEncoding, count>(product, streams, tokens, lookahead); });
  finish_blocks<kEncoding, kPassTokens>(product);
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

  /// Whether a whole run can be summed in 16 bits without overflow, even against activations that are all ±127.
  LOWBIT_INLINE bool fits_whole_runs() const {
    constexpr int8_t kOnes[16] = {1, 1, 1, 1};
    U16 largest{};
    for (const auto& run : operands) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        Partial sums{};
        LOWBIT_UNROLL for (const auto& quad : run) {
          const U8 magnitudes = kLarger(quad[v][0], uint8_t{2 * Plan::kLift} - quad[v][0]);
          sums = dot<0>(sums, magnitudes, kOnes);
        }
        largest = kLarger(largest, as<U16>(sums_of(sums)));
      }
    }
    const auto too_large = as<U32>(largest > uint16_t{kRun / 2 * Plan::kLift + INT16_MAX / 127});
    return fold(too_large, kLarger) == 0;
  }
};

template <const Encoding& kEncoding>
[[gnu::noinline]] void multiply_panel_block(const PanelTile<kEncoding>* panel, size_t groups, uint64_t whole_runs,
                                            const ActivationGroup<kEncoding>* x, size_t next_block, bool started,
                                            const OutputTile& out) {
  typename IntegerPlan<kEncoding>::Total totals[1][kIntegerTokens][kTileVectors];
  clear(totals[0]);
  if (started) out.resume(totals[0]);
  for (const PanelTile<kEncoding>* tile = panel; tile < panel + groups; ++tile) {
    // A batch's activations outgrow L2, and each block reads too short a range for the hardware prefetcher.
    const auto* upcoming = reinterpret_cast<const std::byte*>(x + next_block);
    const auto operands = [=](size_t /*stream*/) LOWBIT_LAMBDA {
      return [=](auto quad, int run, int v, int piece) LOWBIT_LAMBDA {
        constexpr size_t kRunBytes = kIntegerTokens * kIntegerInput<kEncoding>.tile_bytes / PanelTile<kEncoding>::kRuns;
        if (quad == 0 && v == 0 && piece == 0) prefetch<kRunBytes>(upcoming + run * kRunBytes);
        return tile->operands[run][quad][v][piece];
      };
    };
    if constexpr (IntegerPlan<kEncoding>::kJoinsSpans) {
      if ((whole_runs >> (tile - panel) & 1) != 0) [[likely]] {
        accumulate_tiles<kEncoding, kRun>(1, operands, &tile->scales, x, kIntegerTokens, totals);
        x += kIntegerTokens * IntegerPlan<kEncoding>::kFolds;
        continue;
      }
    }
    accumulate_tiles(1, operands, &tile->scales, x, kIntegerTokens, totals);
    x += kIntegerTokens * IntegerPlan<kEncoding>::kFolds;
  }
  out.save(totals[0]);
}

/// The prefill kernel, which unpacks a panel once and multiplies every block of tokens by it.
template <const Encoding& kEncoding>
void multiply_by_panel(const MatmulArgs& product) {
  using Tile = PackedTile<kEncoding>;
  auto* panel = reinterpret_cast<PanelTile<kEncoding>*>(product.scratch);
  const size_t in_blocks = product.tokens / kIntegerTokens * kIntegerTokens;
  const size_t next_block = token_block<kEncoding>(product, kIntegerTokens) - token_block<kEncoding>(product, 0);
  constexpr size_t kMostTiles = IntegerPlan<kEncoding>::kJoinsSpans ? 64 : SIZE_MAX;
  for_panels<kEncoding, sizeof *panel, kMostTiles>(product, kIntegerTokens, [&](Panel& stretch) {
    uint64_t whole_runs = 0;  // A bit for each tile.
    for (size_t i = 0; i < stretch.count; ++i) {
      panel[i].unpack(Tile{stretch.tiles + i * Tile::kBytes});
      if constexpr (IntegerPlan<kEncoding>::kJoinsSpans) whole_runs |= uint64_t{panel[i].fits_whole_runs()} << i;
    }
    const size_t first_fold = stretch.first * IntegerPlan<kEncoding>::kFolds;
    for (size_t token = 0; token < in_blocks; token += kIntegerTokens) {
      stretch.upcoming.step();
      multiply_panel_block(panel, stretch.count, whole_runs,
                           token_block<kEncoding>(product, token) + first_fold * kIntegerTokens, next_block,
                           stretch.first > 0, {product, stretch.output, token});
    }
    if (stretch.is_last) multiply_packed<kEncoding>(product, stretch.strip, stretch.output, in_blocks);
  });
  finish_blocks<kEncoding, kIntegerTokens>(product);
}

}  // namespace
}  // namespace lowbit
