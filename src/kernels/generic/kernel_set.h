#pragma once

#include "kernels/generic/attention.h"
#include "kernels/generic/float_matmul.h"
#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/rows.h"
#include "kernels/generic/ternary_lookup.h"
#include "kernels/generic/ternary_multiply.h"
#include "kernels/generic/ternary_popcount.h"

/// Every kernel that follows from the primitives named by LOWBIT_PRIMITIVES.
namespace lowbit {
namespace {

constexpr int kEncodingCount = std::extent_v<decltype(encodings::kAll)>;

struct MatmulRows {
  MatmulKernel rows[3 * kEncodingCount]{};
  size_t count = 0;

  constexpr void add(const MatmulKernel& row) { rows[count++] = row; }

  template <const Encoding& kEncoding>
  constexpr void add_kernels_for() {
    constexpr Layout kLayout = kLayoutOf<kEncoding>;
    if constexpr (kEncoding.element == Element::integer) {
      add({"fused", kLayout, kIntegerInput<kEncoding>, 1, multiply_fused<kEncoding>});
      add({"panel", kLayout, kIntegerInput<kEncoding>, 5 * kIntegerTokens, multiply_by_panel<kEncoding>});
      add({"float-panel", kLayout, kFloatInput, 1, multiply_by_float_panel<kEncoding>});
    } else if constexpr (kEncoding.packing == TritPacking::codes) {
      add({"i2_s-fused", kLayout, kTernaryInput<TritMultiply>, 1, TritMultiply::fused});
      add({"i2_s-panel", kLayout, kTernaryInput<TritMultiply>, 4 * kIntegerTokens, TritMultiply::by_panel});
      add({"float-panel", kLayout, kFloatInput, 1, multiply_by_float_panel<kEncoding>});
    } else if constexpr (kEncoding.packing == TritPacking::planes) {
      add({"popcount", kLayout, kTernaryInput<TritPopcount>, 1, TritPopcount::multiply});
    } else if constexpr (kEncoding.element == Element::trit) {
      using Lookup = TritLookup<kEncoding>;
      add({kEncoding.name, Lookup::kLayout, kTernaryInput<Lookup>, 1, Lookup::multiply});
    } else {
      add({"float-fused", kLayout, kFloatInput, 1, multiply_floats_fused<kEncoding>});
      add({"float-panel", kLayout, kFloatInput, 2 * kFloatRows + 1, multiply_by_float_panel<kEncoding>});
    }
  }
};

template <int... kIndex>
consteval MatmulRows make_matmul_rows(std::integer_sequence<int, kIndex...> /*encodings*/) {
  MatmulRows table;
  (table.add_kernels_for<*encodings::kAll[kIndex]>(), ...);
  return table;
}

constexpr MatmulRows kMatmuls = make_matmul_rows(std::make_integer_sequence<int, kEncodingCount>{});

constexpr CacheKernels kCaches[] = {kCacheKernelsOf<CacheF32>, kCacheKernelsOf<CacheF16>, kCacheKernelsOf<CacheQ8>};

constexpr KernelSet kGenericKernels{
    .matmuls = {kMatmuls.rows, kMatmuls.count},
    .caches = {kCaches, std::extent_v<decltype(kCaches)>},
    .rows = {.rms_norm = rms_norm,
             .add = add,
             .scale = scale_row,
             .gate = apply_gate,
             .rotate = rotate,
             .merge = merge_softmax},
};

}  // namespace
}  // namespace lowbit
