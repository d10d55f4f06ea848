#define LOWBIT_PRIMITIVES "kernels/dotprod/primitives.h"
#include "kernels/dotprod/byte_matmul.h"
#include "kernels/i8mm/shape.h"

namespace lowbit {
namespace {

/// `usdot` takes the codes as they are stored.
struct UnsignedByteDot {
  LOWBIT_INLINE static I32 start(int32_t term) { return splat(term); }

  template <int kQuadIndex>
  LOWBIT_INLINE static I32 add(I32 sums, U8 codes, const int8_t* x) {
    return vusdotq_laneq_s32(sums, codes, vld1q_s8(x), kQuadIndex);
  }
};

}  // namespace

constexpr MatmulRows kRows = add_byte_kernels<UnsignedByteDot>(add_signed_panels<SmmlaShape>(MatmulRows{}));
extern constexpr KernelAdditions kI8mmKernels{.matmuls = kRows.table(), .has_rivals = true};

}  // namespace lowbit
