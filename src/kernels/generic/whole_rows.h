#pragma once

#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// For encodings whose row is one integer sum, converts the int32 sums that a kernel left in y to scaled floats. Does
/// nothing for other encodings.
template <const Encoding& kEncoding, class ScaleOfToken>
void finish_whole_rows(const MatmulArgs& product, const ScaleOfToken& scale_of) {
  for (size_t token = 0; token < product.tokens && kTilesOf<kEncoding>.scale == ScaleType::none; ++token) {
    const float scale = scale_of(token);
    float* y = product.y + token * product.y_stride;
    for_vectors(product.outputs, [&](size_t i, size_t n) LOWBIT_LAMBDA {
      F32 results = to_float(as<I32>(load_first(y + i, n))) * scale;
      if constexpr (kEncoding.element == Element::trit) {
        results *= row_scales<F32>(product, product.weights + i / kTileRows * product.strip_bytes, i % kTileRows);
      }
      store_first(y + i, n, results);
    });
  }
}

}  // namespace
}  // namespace lowbit
