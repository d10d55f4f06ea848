#pragma once

#include "kernels/generic/codebooks.h"
#include "kernels/generic/dot_kernels.h"
#include "kernels/generic/float_matmul.h"
#include "kernels/generic/packed_values.h"
#include "kernels/generic/recurrence.h"
#include "kernels/generic/rows.h"
#include "kernels/generic/softmax.h"
#include "kernels/generic/ternary_lookup.h"
#include "kernels/generic/ternary_popcount.h"

/// Every kernel that follows from the primitives named by LOWBIT_PRIMITIVES.
namespace lowbit {
namespace {

constexpr MatmulRows kDotKernels = dot_kernels<Panels::generic>();

constexpr MatmulRows kMatmuls = for_each_encoding(kDotKernels, []<const Encoding & kEncoding>(MatmulRows& rows) {
  constexpr Layout kLayout = kLayoutOf<kEncoding>;
  if constexpr (kEncoding.element == Element::integer || kEncoding.packing == TritPacking::codes) {
    rows.add({"float-panel", kLayout, kFloatInput, 1, multiply_by_float_panel<kEncoding>});
  } else if constexpr (kEncoding.packing == TritPacking::planes) {
    rows.add({"popcount", kLayout, kTernaryInput<TritPopcount>, 1, TritPopcount::multiply, TunedParams::prefetch});
  } else if constexpr (kEncoding.element == Element::trit) {
    using Lookup = TritLookup<kEncoding>;
    rows.add({kEncoding.name, Lookup::kLayout, kTernaryInput<Lookup>, 1, Lookup::multiply, TunedParams::prefetch});
  } else if constexpr (is_minifloat(kEncoding.element)) {
    rows.add({"float-fused", kLayout, kFloatInput, 1, multiply_minifloats_fused<kEncoding>, TunedParams::prefetch});
    rows.add({"float-panel", kLayout, kFloatInput, 2, multiply_by_float_panel<kEncoding>});
  } else {
    rows.add({"float-fused", kLayout, kFloatInput, 1, multiply_floats_fused<kEncoding>, kTunesStreams});
    rows.add({"float-panel", kLayout, kFloatInput, 2 * kFloatRows + 1, multiply_by_float_panel<kEncoding>});
  }
});

using CacheRows = RowList<PackedCacheKernels>;

constexpr CacheRows kPackedCaches = for_each_encoding(CacheRows{}, []<const Encoding & kEncoding>(CacheRows& rows) {
  // A head is far shorter than a group with sub-groups, and lost in fewer than four bits.
  if constexpr (is_grouped(kEncoding.element) && kEncoding.sub_group == 0 && kEncoding.codes.low_bits >= 4 &&
                !kEncoding.is_expanded) {
    rows.add({kLayoutOf<kEncoding>, weigh_packed_values<kEncoding>});
  }
});

constexpr CacheKernels kCaches[] = {kCacheKernelsOf<CacheF32>,
                                    kCacheKernelsOf<CacheF16>,
                                    {CacheQ8::kName, sizeof(CacheBlock<CacheQ8>), store_key<CacheQ8>,
                                     store_value_in_quads, score_keys<CacheQ8>, weigh_integer_values<ValueWords>}};

inline void expand_strip(const Encoding& encoding, const std::byte* tiles, size_t count, std::byte* expanded) {
  unroll<std::extent_v<decltype(encodings::kWithCodebooks)>>([&](auto i) LOWBIT_LAMBDA {
    if (&encoding == encodings::kWithCodebooks[i]) expand_tiles<*encodings::kWithCodebooks[i]>(tiles, count, expanded);
  });
  unroll<std::extent_v<decltype(encodings::kWithTrellises)>>([&](auto i) LOWBIT_LAMBDA {
    if (&encoding == encodings::kWithTrellises[i])
      expand_trellis<*encodings::kWithTrellises[i]>(tiles, count, expanded);
  });
}

constexpr KernelSet kGenericKernels{
    .matmuls = kMatmuls.table(),
    .caches = {kCaches, std::extent_v<decltype(kCaches)>},
    .packed_caches = kPackedCaches.table(),
    .rows = {.rms_norm = rms_norm,
             .center = center,
             .add = add,
             .multiply = multiply_rows,
             .add_products = add_products,
             .dot = dot_rows,
             .scale = scale_row,
             .activate = activate_row,
             .gate = apply_gate,
             .rotate = rotate,
             .exponentiate = exponentiate_scores,
             .merge = merge_softmax,
             .recur = recur,
             .expand = expand_strip},
    .probes = {.read = probe_reads, .integers = probe_dots, .floats = probe_fmas},
};

}  // namespace
}  // namespace lowbit
