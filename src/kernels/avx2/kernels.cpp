#define LOWBIT_PRIMITIVES "kernels/avx2/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kAvx2Kernels = kGenericKernels;

}  // namespace lowbit
