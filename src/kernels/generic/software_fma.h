#pragma once

#include "kernels/generic/vector.h"

namespace lowbit {
namespace {

/// a * b + c, rounded once, for a CPU without the instruction. A C library's fmaf is slow, and MinGW's is inexact.
///
/// The product is exact in double. The sum is rounded to odd there: towards zero, and then with its last bit set if
/// anything was lost. Narrowing that gives what rounding the exact sum would.
LOWBIT_INLINE F32 software_fma(F32 a, F32 b, F32 c) {
  using F64 [[gnu::vector_size(2 * kVectorBytes)]] = double;
  using I64 [[gnu::vector_size(2 * kVectorBytes)]] = int64_t;
  const F64 product = __builtin_convertvector(a, F64) * __builtin_convertvector(b, F64);
  const F64 addend = __builtin_convertvector(c, F64);
  const F64 sum = product + addend;
  const F64 from_addend = sum - product;
  const F64 lost = (product - (sum - from_addend)) + (addend - from_addend);
  // Each mask is -1 where true. If the sum is not finite then `lost` is NaN, and neither is set.
  const auto is_too_high = as<I64>(lost < 0);
  const I64 is_inexact = is_too_high | as<I64>(lost > 0);
  const I64 overshot = is_inexact & (is_too_high ^ as<I64>(sum < 0));
  return __builtin_convertvector(as<F64>((as<I64>(sum) + overshot) | (is_inexact & 1)), F32);
}

}  // namespace
}  // namespace lowbit
