#pragma once

#include "kernels/generic/lanes.h"
#include "kernels/kernel.h"

namespace lowbit {
namespace {

/// The part of a product's y that one strip and one block of tokens fill. The last strip may be cut short.
struct OutputTile {
  const Product& product;
  size_t first_output;
  size_t first_token;

  /// Starts the float sums at zero, or where the previous stretch of inputs left them.
  template <int kTokens>
  LOWBIT_INLINE void resume(bool started, F32 (&sums)[kTokens][kTileVectors]) const {
    each<kTokens>([&](int token, int v, const float* y, size_t count)
                      LOWBIT_LAMBDA { sums[token][v] = started ? load_first(y, count) : F32{}; });
  }

  template <int kTokens>
  LOWBIT_INLINE void save(const F32 (&sums)[kTokens][kTileVectors]) const {
    each<kTokens>([&](int token, int v, float* y, size_t count)
                      LOWBIT_LAMBDA { store_first(y, count, sums[token][v]); });
  }

 private:
  template <int kTokens, class Visit>
  LOWBIT_INLINE void each(const Visit& visit) const {
    float* const y = product.y + first_token * product.y_stride;
    const size_t stride = product.y_stride;
    const size_t outputs = product.outputs;
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const size_t first = smaller(first_output + v * kLanes, outputs);
      LOWBIT_UNROLL for (int token = 0; token < kTokens; ++token) {
        visit(token, v, y + token * stride + first, outputs - first);
      }
    }
  }
};

}  // namespace
}  // namespace lowbit
