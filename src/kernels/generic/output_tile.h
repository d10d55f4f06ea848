#pragma once

#include "kernels/generic/lanes.h"
#include "kernels/kernel.h"

namespace lowbit {
namespace {

[[gnu::noinline]] inline void copy_rows(const float* from, size_t from_stride, size_t rows, size_t columns, float* to,
                                        size_t to_stride) {
  for (size_t row = 0; row < rows; ++row) copy_floats(from + row * from_stride, columns, to + row * to_stride);
}

/// The [tokens, kTileRows] part of y that one strip and one block of tokens fill. A partial last strip goes through a
/// buffer on the stack.
class OutputTile {
 public:
  LOWBIT_INLINE OutputTile(const MatmulArgs& product, size_t first_output, size_t first_token)
      : y_(product.y + first_token * product.y_stride + first_output),
        stride_(product.y_stride),
        outputs_(product.outputs - first_output) {}

  /// Wraps a full-size buffer outside y, for example for a block that has more tokens than y has left.
  LOWBIT_INLINE explicit OutputTile(float* tile, size_t stride = kTileRows)
      : y_(tile), stride_(stride), outputs_(kTileRows) {}

  LOWBIT_INLINE void copy_from(const float* tile, size_t tokens) const {
    copy_rows(tile, kTileRows, tokens, smaller<size_t>(outputs_, kTileRows), y_, stride_);
  }

  /// Loads the accumulators, floats or integers, that the previous panel saved in y.
  template <int kTokens, class Vector>
  LOWBIT_INLINE void resume(Vector (&sums)[kTokens][kTileVectors]) const {
    const float* from = y_;
    size_t stride = stride_;
    float whole[kTokens * kTileRows];
    if (outputs_ < kTileRows) [[unlikely]] {
      __builtin_memset(whole, 0, sizeof whole);
      copy_rows(y_, stride_, kTokens, outputs_, whole, kTileRows);
      from = whole;
      stride = kTileRows;
    }
    LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[t][v] = load<Vector>(from + t * stride + v * kLanes);
    }
  }

  /// Stores the accumulators of at most `tokens` tokens.
  template <int kTokens, class Vector>
  LOWBIT_INLINE void save(const Vector (&sums)[kTokens][kTileVectors], size_t tokens = kTokens) const {
    const bool cut_short = outputs_ < kTileRows || tokens < kTokens;
    float whole[kTokens * kTileRows];
    float* to = cut_short ? whole : y_;
    const size_t stride = cut_short ? kTileRows : stride_;
    LOWBIT_UNROLL for (int t = 0; t < kTokens; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) store(to + t * stride + v * kLanes, sums[t][v]);
    }
    if (cut_short) copy_from(whole, smaller<size_t>(tokens, kTokens));
  }

 private:
  float* y_;
  size_t stride_;
  size_t outputs_;
};

}  // namespace
}  // namespace lowbit
