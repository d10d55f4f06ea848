#pragma once

#include <cstddef>

#include "lab/quantize/dense.h"

namespace lowbit {

/// The factors of a low-rank product u v. All their values are exact in bf16.
struct LowRankFactors {
  Floats u;  ///< [outputs, rank]
  Floats v;  ///< [rank, inputs]
};

/// Finds nearly the best approximation of at most this rank, and subtracts it from `weights`.
LowRankFactors take_low_rank(const Matrix& weights, size_t rank, const ComputeContext& compute);

}  // namespace lowbit
