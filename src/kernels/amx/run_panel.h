#pragma once

#include "kernels/amx/tiles.h"
#include "kernels/generic/activations.h"
#include "kernels/generic/plain_runs.h"

/// Encodings that fold every run. Each product of tiles is stored at once, and the vector units, which have the more
/// to do, fold it into 16 tokens by 16 outputs of totals in their registers.
namespace lowbit {
namespace {

/// One run of a block of tokens. Only encodings with offsets have the second of the `factors`: scale * Σ code.
template <bool kHasOffset>
struct RunBlock {
  int8_t codes[kTileTokens][kRun];
  float factors[1 + kHasOffset][kTileTokens];
};

/// 18 KB of weights and scales, beside 9 KB each of this block of tokens and the next.
constexpr size_t kRunPanelInputs = 512;

template <bool kHasOffset, size_t kGroup>
void quantize_run_blocks(const InputBlock& block, std::byte* prepared) {
  auto* runs = reinterpret_cast<RunBlock<kHasOffset>*>(prepared);
  // Absent tokens are multiplied too, and stale bytes could be denormals, which are slow.
  if (block.tokens < kTileTokens)
    __builtin_memset(runs, 0, parts_of(block.inputs, kGroup) * kGroup / kRun * sizeof *runs);
  for_folds<kRun, kGroup>(block, [&](size_t token, size_t run, const float* x, Scaling scaling) LOWBIT_LAMBDA {
    [[maybe_unused]] const HalfSums sums = quantize_span<kRun>(x, scaling.to_code, runs[run].codes[token]);
    runs[run].factors[0][token] = scaling.scale;
    if constexpr (kHasOffset) runs[run].factors[1][token] = scaling.scale * static_cast<float>(sums.low + sums.high);
  });
}

template <const Encoding& kEncoding>
constexpr InputForm kRunBlockInput{
    .block_tokens = kTileTokens,
    .fold = kRun,
    .token_bytes = 0,
    .tile_bytes = kEncoding.group / kRun * sizeof(RunBlock<kEncoding.has_offset>) / kTileTokens,
    .prepare = quantize_run_blocks<kEncoding.has_offset, kEncoding.group>};

/// A panel of weights, and the same runs of every block of tokens.
template <bool kHasOffset>
struct RunPanel {
  const PlainRun* weights;
  size_t runs;
  int vectors;
  const RunBlock<kHasOffset>* x;
  size_t blocks;
  size_t block_stride;  ///< In runs.
};

/// A panel's exact sums, in the order [block of tokens][vector][run]. A product is long on its way from its loads
/// through the tiles to the cache, so the tiles work four products ahead of the reader.
template <bool kHasOffset>
class RunSums {
 public:
  using Ring = SumTile[4];

  LOWBIT_INLINE RunSums(const RunPanel<kHasOffset>& panel, Ring& ring) : panel_(panel), ring_(ring) {
    start_pass();
    LOWBIT_ROLLED for (int i = 0; i < 4; ++i) next();
  }

  /// They last until the next call.
  LOWBIT_INLINE const SumTile& next() {
    const SumTile& ready = ring_[slot_];
    if (slot_ < 2) {
      slot_ == 0 ? use_tiles<0>() : use_tiles<1>();
    } else {
      slot_ == 2 ? use_tiles<2>() : use_tiles<3>();
    }
    quads_ += sizeof(PlainRun);
    if (++x_ == x_end_) [[unlikely]] {
      start_pass();
    }
    return ready;
  }

 private:
  /// Past the end, the last block is multiplied again and never read.
  LOWBIT_INLINE void start_pass() {
    const size_t block = panel_.vectors == 2 ? pass_ / 2 : pass_;
    x_ = panel_.x + smaller(block, panel_.blocks - 1) * panel_.block_stride;
    x_end_ = x_ + panel_.runs;
    quads_ = reinterpret_cast<const std::byte*>(&panel_.weights->quads[0][pass_ - block * panel_.vectors]);
    ++pass_;
  }

  /// Starts one product, and stores the one from two steps before.
  template <int kSlot>
  LOWBIT_INLINE void use_tiles() {
    constexpr int kEarlier = (kSlot + 2) % 4;
    load_tile<kCodeTile + kSlot % 2>(x_->codes, kRun);
    load_tile<kWeightTile + kSlot % 2>(quads_, sizeof(PlainRun::quads[0]));
    clear_tile<kSumTile + kSlot>();
    multiply_tiles<kSumTile + kSlot, kCodeTile + kSlot % 2, kWeightTile + kSlot % 2>();
    slot_ = (kSlot + 1) % 4;
    store_tile<kSumTile + kEarlier>(ring_[kEarlier], kVectorBytes);
  }

  const RunPanel<kHasOffset>& panel_;
  Ring& ring_;
  size_t slot_ = 0;
  size_t pass_ = 0;
  const RunBlock<kHasOffset>* x_ = nullptr;
  const RunBlock<kHasOffset>* x_end_ = nullptr;
  const std::byte* quads_ = nullptr;
};

/// The steps of docs/arithmetic.md.
template <bool kHasOffset>
LOWBIT_INLINE void fold_run(const SumTile& sums, const PlainRun& weights, int v, const RunBlock<kHasOffset>& x,
                            F32 (&totals)[kTileTokens]) {
  const F32 scale = weights.scales[0][v];
  LOWBIT_UNROLL for (int t = 0; t < kTileTokens; ++t) {
    totals[t] = fma(to_float(sums[t]), scale * x.factors[0][t], totals[t]);
    if constexpr (kHasOffset) totals[t] = fma(weights.offsets[0][v], splat(x.factors[1][t]), totals[t]);
  }
}

template <bool kHasOffset>
[[gnu::noinline]] void multiply_run_panel(const Product& product, Panel& panel, const RunPanel<kHasOffset>& runs) {
  // Over the passes of its two vectors, a block asks for the next.
  constexpr size_t kPrefetchBytes = sizeof(RunBlock<kHasOffset>) / kTileVectors;
  const bool resumes = panel.first > 0;
  typename RunSums<kHasOffset>::Ring ring;
  RunSums<kHasOffset> sums(runs, ring);
  Patch<kTileTokens, 1>::Spare spare;
  for (size_t block = 0; block < runs.blocks; ++block) {
    panel.upcoming.step();
    const RunBlock<kHasOffset>* first = runs.x + block * runs.block_stride;
    const auto* next = reinterpret_cast<const std::byte*>(first + runs.block_stride);
    for (int v = 0; v < runs.vectors; ++v) {
      const Patch<kTileTokens, 1> y(product, panel.output + v * kLanes, block * kTileTokens, resumes, spare);
      y.prefetch_next();
      F32 totals[kTileTokens];
      y.start(0, resumes, totals);
      const PlainRun* weights = runs.weights;
      LOWBIT_ROLLED for (const auto* x = first, *end = x + runs.runs; x < end; ++x, ++weights, next += kPrefetchBytes) {
        LOWBIT_UNROLL for (size_t at = 0; at < kPrefetchBytes; at += kCacheLine) __builtin_prefetch(next + at);
        fold_run(sums.next(), *weights, v, *x, totals);
      }
      y.save(0, totals);
      y.close();
    }
  }
}

template <const Encoding& kEncoding>
void multiply_by_run_panel(const Product& product) {
  static_assert(kRunPanelInputs / kRun * sizeof(PlainRun) <= kMatmulScratchBytes);
  constexpr size_t kRuns = kEncoding.group / kRun;
  auto* weights = reinterpret_cast<PlainRun*>(product.scratch);
  const auto* x = reinterpret_cast<const RunBlock<kEncoding.has_offset>*>(product.prepared);
  const ConfiguredTiles<kRun> tiles;
  for_panels_by_stretch<kEncoding, kRunPanelInputs>(product, kTileTokens, [&](Panel& panel) {
    for (size_t i = 0; i < panel.count; ++i) {
      unpack_plain<kEncoding>(panel.tiles + i * PackedTile<kEncoding>::kBytes, weights + i * kRuns);
    }
    multiply_run_panel<kEncoding.has_offset>(product, panel,
                                             {.weights = weights,
                                              .runs = panel.count * kRuns,
                                              .vectors = vectors_in(product, panel),
                                              .x = x + panel.first * kRuns,
                                              .blocks = parts_of(product.tokens, kTileTokens),
                                              .block_stride = parts_of(product.inputs, kEncoding.group) * kRuns});
  });
}

}  // namespace
}  // namespace lowbit
