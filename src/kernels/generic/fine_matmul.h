#pragma once

#include "kernels/generic/activations.h"
#include "kernels/generic/few_tokens.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/plain_runs.h"

/// Integer matmul for activations whose scales are finer than the fold of the weights' usual kernels. It widens every
/// weight to int8 and scales the sums every 16 inputs, so one kernel serves all encodings.
namespace lowbit {
namespace {

using BytePlan = IntegerPlan<encodings::kInt8>;

struct FineFold {
  static constexpr size_t kFold = kFinestFold;
  static constexpr size_t kPaddedTo = kRun;

  int8_t codes[kFold];
  int32_t start;
  float scale;
  float sum;  ///< The sum of the codes.

  LOWBIT_INLINE void fill(const float* x, Scaling scaling) {
    const HalfSums sums = quantize_span<kFold>(x, scaling.to_code, codes);
    start = BytePlan::start(sums);
    scale = scaling.scale;
    sum = static_cast<float>(sums.low + sums.high);
  }
};

template <const Encoding& kEncoding>
constexpr ActivationLayout kFineInput{.block_tokens = kIntegerTokens,
                                      .fold = kFinestFold,
                                      .token_bytes = 0,
                                      .tile_bytes = kEncoding.group / kFinestFold * sizeof(FineFold),
                                      .prepare = quantize_block<FineFold>};

/// Calls `body(i)` for i < kCount. The loop is unrolled only if the accumulators fit in registers; otherwise they are
/// better left in memory than spilled.
template <int kCount, class Body>
LOWBIT_INLINE void for_each_of(const Body& body) {
  if constexpr (kVectorRegisters > 16) {
    unroll<kCount>(body);
  } else {
    LOWBIT_ROLLED for (int i = 0; i < kCount; ++i) body(i);
  }
}

template <int kTokens>
[[gnu::noinline]] void multiply_plain_runs(const PlainRun* runs, size_t count, const FineFold* x, size_t x_stride,
                                           bool started, const OutputTile& out) {
  F32 totals[kTokens][kTileVectors] = {};
  if (started) out.resume(totals);
  const auto add_fold = [&](const PlainRun& run, int half) LOWBIT_LAMBDA {
    const auto add_vector = [&](int v) LOWBIT_LAMBDA {
      // If a compiler sees that both vectors read the same activations, it saves them on the stack in between.
      if constexpr (BytePlan::kPieces == 2) asm("" : "+r"(x));
      Partial partials[kTokens][BytePlan::kPieces] = {};
      LOWBIT_UNROLL for (int t = 0; t < kTokens && BytePlan::kZero != 0; ++t) partials[t][0] =
          Partial{as<PartialSums>(splat(x[t].start))};
      unroll<PlainRun::kQuadsInHalf>([&](auto quad) LOWBIT_LAMBDA {
        const U8 operands = run.quads[half * PlainRun::kQuadsInHalf + quad][v] + uint8_t{BytePlan::kLift};
        LOWBIT_UNROLL for (int p = 0; p < BytePlan::kPieces; ++p) {
          const U8 piece = BytePlan::piece_of(operands, p);
          LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) partials[t][p] = dot<quad>(partials[t][p], piece, x[t].codes);
        }
      });
      LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
        const F32 part =
            fma(to_float(BytePlan::drain(partials[t])), run.scales[half][v], run.offsets[half][v] * x[t].sum);
        totals[t][v] = fma(part, splat(x[t].scale), totals[t][v]);
      }
    };
    for_each_of<kTileVectors>(add_vector);
  };
  for (const PlainRun* run = runs; run < runs + count; ++run) {
    for_each_of<PlainRun::kHalves>([&](int half) LOWBIT_LAMBDA {
      add_fold(*run, half);
      x += x_stride;
    });
  }
  out.save(totals);
}

[[gnu::noinline]] inline void multiply_fine_panel(const MatmulArgs& product, Panel& panel, size_t group) {
  const size_t token_folds = parts_of(product.inputs, group) * group / kFinestFold;
  const size_t first_run = panel.first * group / kRun;
  const size_t runs = smaller(panel.count * group / kRun, parts_of(product.inputs, kRun) - first_run);
  for_few_tokens<kIntegerTokens>(product, 0, [&](TokenSlice tokens, auto count) LOWBIT_LAMBDA {
    panel.upcoming.step();
    const FineFold* block = reinterpret_cast<const FineFold*>(product.prepared) + tokens.block * token_folds;
    multiply_plain_runs<count>(reinterpret_cast<const PlainRun*>(product.scratch), runs,
                               block + first_run * PlainRun::kHalves * tokens.block_size + tokens.offset,
                               tokens.block_size, first_run > 0, {product, panel.output, tokens.first()});
  });
}

template <const Encoding& kEncoding>
void multiply_by_fine_panel(const MatmulArgs& product) {
  constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
  auto* tiles = reinterpret_cast<PlainRun(*)[kEncoding.group / kRun]>(product.scratch);
  for_panels<kEncoding, sizeof *tiles>(product, kIntegerTokens, [&](Panel& panel) {
    for (size_t i = 0; i < panel.count; ++i) {
      unpack_weights<kEncoding>(product, panel.strip, panel.tiles + i * kTileBytes, tiles[i]);
    }
    multiply_fine_panel(product, panel, kEncoding.group);
  });
}

}  // namespace
}  // namespace lowbit
