#define LOWBIT_PRIMITIVES "kernels/avx512vnni/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kAvx512VnniKernels = kGenericKernels;

}  // namespace lowbit
