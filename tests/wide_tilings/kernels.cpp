// The generic kernels in the shape that AVX-512 gives them, on portable primitives, so that any CPU can test them.
// The build names the kind of dot product and the table.
#define LOWBIT_LANES 16
#define LOWBIT_PORTABLE_TOKENS 6
#define LOWBIT_PORTABLE_FLOAT_ROWS 8
#define LOWBIT_PRIMITIVES "kernels/portable/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet LOWBIT_TABLE = kGenericKernels;

}  // namespace lowbit
