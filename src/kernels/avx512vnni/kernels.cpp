#define LOWBIT_PRIMITIVES "kernels/avx512vnni/primitives.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

constexpr MatmulRows kRows = dot_kernels<Panels::generic>();
extern constexpr Table<MatmulKernel> kAvx512VnniMatmuls = kRows.table();
extern constexpr MultiplyProbe kAvx512VnniProbe = probe_dots;

}  // namespace lowbit
