#define LOWBIT_PRIMITIVES "kernels/dotprod/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kDotprodKernels = kGenericKernels;

}  // namespace lowbit
