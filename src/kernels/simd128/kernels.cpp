#define LOWBIT_PRIMITIVES "kernels/simd128/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kSimd128Kernels = kGenericKernels;

}  // namespace lowbit
