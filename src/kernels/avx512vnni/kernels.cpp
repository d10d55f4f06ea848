#define LOWBIT_PRIMITIVES "kernels/avx512vnni/primitives.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

extern constexpr Table<MatmulKernel> kAvx512VnniMatmuls = kDotKernels.table();

}  // namespace lowbit
