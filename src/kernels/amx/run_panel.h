#pragma once

#include "kernels/amx/tiles.h"
#include "kernels/generic/activations.h"

/// AMX prefill for encodings that scale every 32 inputs, such as Q4_0. Each tile product is stored at once. AVX-512,
/// which has the larger share of the work, scales it into [16 tokens, 16 outputs] of totals in registers.
namespace lowbit {
namespace {

/// The runs in flight, one for each tile of sums. A row is padded with zero runs to a multiple of this.
constexpr int kRunsInTurn = 4;

/// One run of a block of tokens. factors[0] holds the scales and factors[1], only with offsets, the sums of the codes.
template <bool kHasOffset>
struct RunBlock {
  int8_t codes[kTileTokens][kRun];
  float factors[1 + kHasOffset][kTileTokens];
};

/// One run of one vector of outputs.
struct RunWeights {
  U8 quads[kRun / kQuad];
  F32 scale;
  F32 offset;
};

/// The RunBlocks that a block of tokens has room for.
LOWBIT_INLINE size_t run_blocks_for(size_t inputs, size_t group) {
  return parts_of(inputs, group) * group / kRun + kRunsInTurn - 1;
}

template <bool kHasOffset, size_t kGroup>
void quantize_run_blocks(const InputBlock& block, std::byte* prepared) {
  auto* runs = reinterpret_cast<RunBlock<kHasOffset>*>(prepared);
  // Absent tokens are multiplied too, and stale bytes could be denormals, which are slow.
  const size_t count = run_blocks_for(block.inputs, kGroup);
  const size_t zeros = block.tokens < kTileTokens ? count : kRunsInTurn - 1;
  __builtin_memset(runs + count - zeros, 0, zeros * sizeof *runs);
  for_folds<kRun, kGroup>(block, [&](size_t token, size_t run, const float* x, Scaling scaling) LOWBIT_LAMBDA {
    [[maybe_unused]] const HalfSums sums = quantize_span<kRun>(x, scaling.to_code, runs[run].codes[token]);
    runs[run].factors[0][token] = scaling.scale;
    if constexpr (kHasOffset) runs[run].factors[1][token] = static_cast<float>(sums.low + sums.high);
  });
}

template <const Encoding& kEncoding>
constexpr ActivationLayout kRunBlockInput{
    .block_tokens = kTileTokens,
    .fold = kRun,
    .token_bytes = (kRunsInTurn - 1) * sizeof(RunBlock<kEncoding.has_offset>) / kTileTokens,
    .tile_bytes = kEncoding.group / kRun * sizeof(RunBlock<kEncoding.has_offset>) / kTileTokens,
    .prepare = quantize_run_blocks<kEncoding.has_offset, kEncoding.group>};

/// A panel of weights, and the same runs of every block of tokens.
template <bool kHasOffset>
struct RunPanel {
  const RunWeights* weights;  ///< [vector][run]
  size_t runs;                ///< A multiple of kRunsInTurn.
  const RunBlock<kHasOffset>* x;
  size_t blocks;
  size_t block_stride;  ///< In runs.
};

/// Yields a panel's integer sums in the order [block of tokens][vector][run]. A tile product has a long latency from
/// load to store, so AMX works kRunsInTurn runs ahead of the reader.
template <bool kHasOffset>
class RunSums {
 public:
  using Ring = SumTile[kRunsInTurn];

  LOWBIT_INLINE RunSums(const RunPanel<kHasOffset>& panel, Ring& ring) : panel_(panel), ring_(ring) {
    start_pass();
    unroll<kRunsInTurn>([&](auto slot) LOWBIT_LAMBDA { next<slot>(); });
  }

  /// Starts one product and stores the one from two steps before. The returned sums are valid until the next call.
  template <int kSlot>
  LOWBIT_INLINE const SumTile& next() {
    constexpr int kEarlier = (kSlot + 2) % kRunsInTurn;
    load_tile<kCodeTile + kSlot % 2>(x_[kSlot].codes, kRun);
    load_tile<kWeightTile + kSlot % 2>(weights_[kSlot].quads, kVectorBytes);
    clear_tile<kSumTile + kSlot>();
    multiply_tiles<kSumTile + kSlot, kCodeTile + kSlot % 2, kWeightTile + kSlot % 2>();
    store_tile<kSumTile + kEarlier>(ring_[kEarlier], kVectorBytes);
    if constexpr (kSlot == kRunsInTurn - 1) {
      weights_ += kRunsInTurn;
      x_ += kRunsInTurn;
      if (x_ == x_end_) start_pass();
    }
    return ring_[kSlot];
  }

 private:
  /// Past the end, the last block is multiplied again and never read.
  LOWBIT_INLINE void start_pass() {
    x_ = panel_.x + smaller(pass_ / kTileVectors, panel_.blocks - 1) * panel_.block_stride;
    x_end_ = x_ + panel_.runs;
    weights_ = panel_.weights + pass_++ % kTileVectors * panel_.runs;
  }

  const RunPanel<kHasOffset> panel_;
  Ring& ring_;
  size_t pass_ = 0;
  const RunBlock<kHasOffset>* x_ = nullptr;
  const RunBlock<kHasOffset>* x_end_ = nullptr;
  const RunWeights* weights_ = nullptr;
};

/// How a run's sums become floats.
enum class RunFold {
  converted,
  /// Uses `scale_biased`. While AMX is busy only one port executes float operations, but two can add the bias.
  biased,
  with_offset,
};

template <const Encoding& kEncoding>
constexpr RunFold kRunFoldOf = kEncoding.has_offset    ? RunFold::with_offset
                               : takes_bias(kEncoding) ? RunFold::biased
                                                       : RunFold::converted;

/// Adds one run's scaled sums to `totals`, by the formulas of docs/internals/arithmetic.md.
template <RunFold kFold, class Block>
LOWBIT_INLINE void fold_run(const SumTile& sums, const RunWeights& weights, const Block& x,
                            F32 (&totals)[kTileTokens]) {
  const F32 scale = weights.scale;
  LOWBIT_UNROLL for (int t = 0; t < kTileTokens; ++t) {
    F32 part;
    if constexpr (kFold == RunFold::biased) {
      part = scale_biased(sums[t] + as<int32_t>(kRounder), scale);
    } else if constexpr (kFold == RunFold::converted) {
      part = to_float(sums[t]) * scale;
    } else {
      part = fma(to_float(sums[t]), scale, weights.offset * x.factors[1][t]);
    }
    totals[t] = fma(part, splat(x.factors[0][t]), totals[t]);
  }
  // Otherwise gcc puts off these steps until after the next product's, and spills their operands.
  LOWBIT_UNROLL for (F32& total : totals) total = as<F32>(pinned(as<U32>(total)));
}

template <RunFold kFold, bool kHasOffset = kFold == RunFold::with_offset>
[[gnu::noinline]] void multiply_run_panel(const MatmulArgs& product, Panel& panel, const RunPanel<kHasOffset> runs) {
  // A block prefetches the next block's activations, spread over the passes of its two vectors.
  constexpr size_t kPrefetchBytes = sizeof(RunBlock<kHasOffset>) / kTileVectors;
  const bool resumes = panel.first > 0;
  typename RunSums<kHasOffset>::Ring ring;
  RunSums<kHasOffset> sums(runs, ring);
  OutputWindow<kTileTokens, kTileVectors>::Spare spare;
  for (size_t block = 0; block < runs.blocks; ++block) {
    panel.upcoming.step();
    const RunBlock<kHasOffset>* first = runs.x + block * runs.block_stride;
    const auto* next = reinterpret_cast<const std::byte*>(first + runs.block_stride);
    const RunWeights* weights = runs.weights;
    const OutputWindow<kTileTokens, kTileVectors> y(product, panel.output, block * kTileTokens, resumes, spare);
    if (!resumes) y.prefetch_next();
    LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
      F32 totals[kTileTokens];
      y.start(0, v, resumes, totals);
      LOWBIT_ROLLED for (const auto* x = first, *end = x + runs.runs; x < end;) {
        unroll<kRunsInTurn>([&](auto slot) LOWBIT_LAMBDA {
          const SumTile& ready = sums.template next<slot>();
          prefetch<kPrefetchBytes>(next);
          next += kPrefetchBytes;
          fold_run<kFold>(ready, *weights++, *x++, totals);
        });
      }
      y.save(0, v, totals);
    }
    y.close();
  }
}

/// Unpacks a panel to [vector][run], padded with zero runs to `runs`.
template <const Encoding& kEncoding>
LOWBIT_INLINE void unpack_runs(const Panel& panel, size_t runs, RunWeights* weights) {
  constexpr int kRuns = kEncoding.group / kRun;
  for (size_t i = 0; i < panel.count; ++i) {
    const PackedTile<kEncoding> group{panel.tiles + i * PackedTile<kEncoding>::kBytes};
    FloatTile scales[1];
    group.load_scales(scales);
    LOWBIT_ROLLED for (int run = 0; run < kRuns; ++run) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        RunWeights& to = weights[v * runs + i * kRuns + run];
        unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA { to.quads[quad] = group.template integers<quad>(run, v); });
        to.scale = scales[0][v];
        if constexpr (kEncoding.has_offset) to.offset = group.offset(v);
      }
    }
  }
  for (size_t run = panel.count * kRuns; run < runs; ++run) weights[run] = weights[runs + run] = RunWeights{};
}

template <const Encoding& kEncoding>
void multiply_by_run_panel(const MatmulArgs& product) {
  constexpr size_t kRuns = kEncoding.group / kRun;
  constexpr size_t kTurnRuns = larger<size_t>(kRuns, kRunsInTurn);
  const size_t turns = panel_tiles<kTurnRuns * kTileVectors * sizeof(RunWeights)>(product);
  auto* weights = reinterpret_cast<RunWeights*>(product.scratch);
  const auto* x = reinterpret_cast<const RunBlock<kEncoding.has_offset>*>(product.prepared);
  const ConfiguredTiles<kRun> tiles;
  for_panels_by_stretch<kEncoding>(product, turns * kTurnRuns * kRun, kTileTokens, [&](Panel& panel) {
    const size_t runs = parts_of(panel.count * kRuns, kRunsInTurn) * kRunsInTurn;
    unpack_runs<kEncoding>(panel, runs, weights);
    multiply_run_panel<kRunFoldOf<kEncoding>>(product, panel,
                                              {.weights = weights,
                                               .runs = runs,
                                               .x = x + panel.first * kRuns,
                                               .blocks = parts_of(product.tokens, kTileTokens),
                                               .block_stride = run_blocks_for(product.inputs, kEncoding.group)});
  });
}

}  // namespace
}  // namespace lowbit
