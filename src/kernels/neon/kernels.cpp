#define LOWBIT_PRIMITIVES "kernels/neon/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kNeonKernels = kGenericKernels;

}  // namespace lowbit
