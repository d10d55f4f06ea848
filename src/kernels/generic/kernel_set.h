#pragma once

#include "kernels/generic/fine_matmul.h"
#include "kernels/generic/float_matmul.h"
#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/packed_values.h"
#include "kernels/generic/rows.h"
#include "kernels/generic/ternary_lookup.h"
#include "kernels/generic/ternary_multiply.h"
#include "kernels/generic/ternary_popcount.h"

/// Every kernel that follows from the primitives named by LOWBIT_PRIMITIVES.
namespace lowbit {
namespace {

constexpr int kEncodingCount = std::extent_v<decltype(encodings::kAll)>;

struct EncodingRows {
  MatmulKernel matmuls[4 * kEncodingCount]{};
  size_t matmul_count = 0;
  PackedCacheKernels caches[kEncodingCount]{};
  size_t cache_count = 0;

  constexpr void add(const MatmulKernel& row) { matmuls[matmul_count++] = row; }

  template <const Encoding& kEncoding>
  constexpr void add_kernels_for() {
    constexpr Layout kLayout = kLayoutOf<kEncoding>;
    if constexpr (kEncoding.element == Element::integer) {
      add({"fused", kLayout, kIntegerInput<kEncoding>, 1, multiply_fused<kEncoding>});
      add({"panel", kLayout, kIntegerInput<kEncoding>, 5 * kIntegerTokens, multiply_by_panel<kEncoding>});
      add({"fine-panel", kLayout, kFineInput<kEncoding>, 1, multiply_by_fine_panel<kEncoding>});
      add({"float-panel", kLayout, kFloatInput, 1, multiply_by_float_panel<kEncoding>});
    } else if constexpr (kEncoding.packing == TritPacking::codes) {
      add({"i2_s-fused", kLayout, kTernaryInput<TritMultiply>, 1, TritMultiply::fused});
      add({"i2_s-panel", kLayout, kTernaryInput<TritMultiply>, 4 * kIntegerTokens, TritMultiply::by_panel});
      add({"fine-panel", kLayout, kFineInput<kEncoding>, 1, multiply_by_fine_panel<kEncoding>});
      add({"float-panel", kLayout, kFloatInput, 1, multiply_by_float_panel<kEncoding>});
    } else if constexpr (kEncoding.packing == TritPacking::planes) {
      add({"popcount", kLayout, kTernaryInput<TritPopcount>, 1, TritPopcount::multiply});
    } else if constexpr (kEncoding.element == Element::trit) {
      using Lookup = TritLookup<kEncoding>;
      add({kEncoding.name, Lookup::kLayout, kTernaryInput<Lookup>, 1, Lookup::multiply});
    } else if constexpr (is_minifloat(kEncoding.element)) {
      add({"float-fused", kLayout, kFloatInput, 1, multiply_minifloats_fused<kEncoding>});
      add({"float-panel", kLayout, kFloatInput, 2, multiply_by_float_panel<kEncoding>});
    } else {
      add({"float-fused", kLayout, kFloatInput, 1, multiply_floats_fused<kEncoding>});
      add({"float-panel", kLayout, kFloatInput, 2 * kFloatRows + 1, multiply_by_float_panel<kEncoding>});
    }
    // A head is far shorter than a group with sub-groups, and lost in fewer than four bits.
    if constexpr (is_grouped(kEncoding.element) && kEncoding.sub_group == 0 && kEncoding.codes.low_bits >= 4) {
      caches[cache_count++] = {kLayout, weigh_packed_values<kEncoding>};
    }
  }
};

template <int... kIndex>
consteval EncodingRows make_rows(std::integer_sequence<int, kIndex...> /*encodings*/) {
  EncodingRows table;
  (table.add_kernels_for<*encodings::kAll[kIndex]>(), ...);
  return table;
}

constexpr EncodingRows kEncodingRows = make_rows(std::make_integer_sequence<int, kEncodingCount>{});

constexpr CacheKernels kCaches[] = {kCacheKernelsOf<CacheF32>, kCacheKernelsOf<CacheF16>, kCacheKernelsOf<CacheQ8>};

constexpr KernelSet kGenericKernels{
    .matmuls = {kEncodingRows.matmuls, kEncodingRows.matmul_count},
    .caches = {kCaches, std::extent_v<decltype(kCaches)>},
    .packed_caches = {kEncodingRows.caches, kEncodingRows.cache_count},
    .rows = {.rms_norm = rms_norm,
             .add = add,
             .multiply = multiply_rows,
             .scale = scale_row,
             .gate = apply_gate,
             .rotate = rotate,
             .exponentiate = exponentiate_scores,
             .merge = merge_softmax},
};

}  // namespace
}  // namespace lowbit
