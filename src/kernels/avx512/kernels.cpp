#define LOWBIT_PRIMITIVES "kernels/avx512/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kAvx512Kernels = kGenericKernels;

}  // namespace lowbit
