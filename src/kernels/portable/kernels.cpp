#define LOWBIT_PRIMITIVES "kernels/portable/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kPortableKernels = kGenericKernels;

}  // namespace lowbit
