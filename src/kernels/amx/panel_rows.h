#pragma once

#include "kernels/amx/nested_panel.h"
#include "kernels/amx/row_panel.h"
#include "kernels/amx/run_panel.h"
#include "kernels/generic/rows_by_encoding.h"

namespace lowbit {
namespace {

/// These replace the AVX-512 VNNI panel kernels of the same names. NVFP4 is left out: on AMX a fold of 16 inputs costs
/// as much as one of 32, but with `vpdpbusd` little more than half.
constexpr MatmulRows kAmxRows = for_each_encoding(MatmulRows{}, []<const Encoding & kEncoding>(MatmulRows& rows) {
  constexpr Layout kLayout = kLayoutOf<kEncoding>;
  if constexpr (kEncoding.packing == TritPacking::codes) {
    rows.add({"i2_s-panel", kLayout, kRowInput, kTileTokens, multiply_by_row_panel<kEncoding>, TunedParams::nothing});
  } else if constexpr (kEncoding.element != Element::integer) {
    return;
  } else if constexpr (kEncoding.scale == ScaleType::none) {
    rows.add({"panel", kLayout, kRowInput, kTileTokens, multiply_by_row_panel<kEncoding>, TunedParams::nothing});
  } else if constexpr (kEncoding.sub_group != 0) {
    rows.add({"panel", kLayout, kNestedInput<kEncoding>, kTileTokens, multiply_by_nested_panel<kEncoding>,
              TunedParams::nothing});
  } else if constexpr (scale_span(kEncoding) >= kRun) {
    rows.add({"panel", kLayout, kRunBlockInput<kEncoding>, kTileTokens, multiply_by_run_panel<kEncoding>});
  }
});

}  // namespace
}  // namespace lowbit
