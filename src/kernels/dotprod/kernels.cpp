#define LOWBIT_PRIMITIVES "kernels/dotprod/primitives.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

extern constexpr Table<MatmulKernel> kDotprodMatmuls = kDotKernels.table();

}  // namespace lowbit
