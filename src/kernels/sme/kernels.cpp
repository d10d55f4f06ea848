#define LOWBIT_PRIMITIVES "kernels/neon/primitives.h"
#define LOWBIT_SME_STATE "za"
#include "kernels/sme/fused.h"
#include "kernels/sme/panel.h"

namespace lowbit {
namespace {

constexpr MatmulRows kRows = for_each_encoding(MatmulRows{}, []<const Encoding & kEncoding>(MatmulRows& rows) {
  constexpr const Encoding& kTiles = kTilesOf<kEncoding>;
  if constexpr (kFitsFused<kTiles>) {
    rows.add(matrix_unit_row<kEncoding>("sme-fused", 1, multiply_on_matrix_unit<kEncoding, ShiftExpander>));
  }
  if constexpr (kFitsTiles<kTiles>) {
    constexpr auto kStream = stream_panel<kTiles.scale == ScaleType::none>;
    rows.add(matrix_unit_row<kEncoding>("sme-panel", kPanelTokens, multiply_by_matrix_panel<kEncoding, kStream>));
  }
});

}  // namespace

extern constexpr KernelAdditions kSmeKernels{kRows.table()};

/// qemu 7.2 announces SME, and then gets its outer products wrong.
bool sme_multiplies_correctly() {
  constexpr int kSide = 4;
  PanelRun weights{};
  int32_t x[kQuadsInRun + 1][kSide] = {};
  int32_t y[kSide][kSide] = {};
  for (int i = 0; i < kSide; ++i) weights.quads[0][i] = x[0][i] = 0x01010101 * (i + 1);
  stream_panel<true>(&weights, {.prepared = reinterpret_cast<const std::byte*>(x),
                                .token_bytes = kRunBytesPerToken,
                                .tokens = kSide,
                                .first_run = 0,
                                .runs = 1,
                                .outputs = kSide,
                                .y = reinterpret_cast<float*>(y),
                                .y_stride = kSide});
  for (int i = 0; i < kSide * kSide; ++i) {
    if (y[i / kSide][i % kSide] != kQuad * (i / kSide + 1) * (i % kSide + 1)) return false;
  }
  return true;
}

}  // namespace lowbit
