#pragma once

#include "kernels/generic/codebook_matmul.h"
#include "kernels/generic/fine_matmul.h"
#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/integer_values.h"
#include "kernels/generic/probes.h"
#include "kernels/generic/rows_by_encoding.h"
#include "kernels/generic/ternary_multiply.h"
#include "kernels/generic/trellis_matmul.h"
#include "kernels/generic/winograd_matmul.h"

/// The kernels that use the primitive `dot`: all that an instruction set needs if it only adds a better one.
namespace lowbit {
namespace {

enum class Panels { generic, own };

constexpr MatmulRows kLookUpKernels =
    for_each_encoding<encodings::kWithCodebooks>(MatmulRows{}, []<const Encoding & kEncoding>(MatmulRows& rows) {
      rows.add({"look-up", kLayoutOf<kEncoding>, in_passes(kIntegerInput<*kEncoding.expands_to>), 1,
                multiply_by_look_ups<kEncoding>, TunedParams::prefetch});
    });

constexpr MatmulRows kExpandingKernels =
    for_each_encoding<encodings::kWithTrellises>(kLookUpKernels, []<const Encoding & kEncoding>(MatmulRows& rows) {
      rows.add({"trellis", kLayoutOf<kEncoding>, kTrellisInput<kEncoding>, 1, multiply_by_trellis<kEncoding>,
                kTunesStreams});
    });

template <Panels kPanels>
constexpr MatmulRows dot_kernels() {
  return for_each_encoding(kExpandingKernels, []<const Encoding & kEncoding>(MatmulRows& rows) {
    constexpr Layout kLayout = kLayoutOf<kEncoding>;
    constexpr bool kIntegers = kEncoding.element == Element::integer;
    constexpr bool kTrits = kEncoding.packing == TritPacking::codes;
    if constexpr (kIntegers) {
      constexpr size_t kLeastTokens = kEncoding.is_expanded ? 2 : 1;
      rows.add({"fused", kLayout, in_passes(kIntegerInput<kEncoding>), kLeastTokens, multiply_fused<kEncoding>,
                kTunesStreams});
    }
    if constexpr (kTrits) {
      rows.add({"i2_s-fused", kLayout, in_passes(kTernaryInput<TritMultiply>), 1, TritMultiply::fused, kTunesStreams});
    }
    if constexpr (kIntegers && kPanels == Panels::generic) {
      if constexpr (kTakesWinograd<kEncoding>) {
        rows.add(WinogradPanel<kEncoding>::row());
      } else {
        rows.add({"panel", kLayout, kIntegerInput<kEncoding>, 5 * kIntegerTokens, multiply_by_panel<kEncoding>});
      }
    }
    if constexpr (kTrits && kPanels == Panels::generic) {
      rows.add({"i2_s-panel", kLayout, kTernaryInput<TritMultiply>, 4 * kIntegerTokens, TritMultiply::by_panel});
    }
    if constexpr (kIntegers || kTrits) {
      rows.add({"fine-panel", kLayout, kFineInput<kEncoding>, 1, multiply_by_fine_panel<kEncoding>, TunedParams::panel,
                KernelRole::fine});
    }
  });
}

}  // namespace
}  // namespace lowbit
