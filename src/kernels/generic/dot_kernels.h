#pragma once

#include "kernels/generic/fine_matmul.h"
#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/rows_by_encoding.h"
#include "kernels/generic/ternary_multiply.h"

/// The kernels that use the primitive `dot`: all that an instruction set needs if it only adds a better one.
namespace lowbit {
namespace {

constexpr MatmulRows kDotKernels = for_each_encoding(MatmulRows{}, []<const Encoding & kEncoding>(MatmulRows& rows) {
  constexpr Layout kLayout = kLayoutOf<kEncoding>;
  constexpr bool kTrits = kEncoding.packing == TritPacking::codes;
  if constexpr (kEncoding.element == Element::integer) {
    rows.add({"fused", kLayout, kIntegerInput<kEncoding>, 1, multiply_fused<kEncoding>});
    rows.add({"panel", kLayout, kIntegerInput<kEncoding>, 5 * kIntegerTokens, multiply_by_panel<kEncoding>});
  } else if constexpr (kTrits) {
    rows.add({"i2_s-fused", kLayout, kTernaryInput<TritMultiply>, 1, TritMultiply::fused});
    rows.add({"i2_s-panel", kLayout, kTernaryInput<TritMultiply>, 4 * kIntegerTokens, TritMultiply::by_panel});
  }
  if constexpr (kEncoding.element == Element::integer || kTrits) {
    rows.add({"fine-panel", kLayout, kFineInput<kEncoding>, 1, multiply_by_fine_panel<kEncoding>, KernelRole::fine});
  }
});

}  // namespace
}  // namespace lowbit
