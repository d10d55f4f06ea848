#define LOWBIT_PRIMITIVES "kernels/avxvnni/primitives.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

constexpr MatmulRows kRows = dot_kernels<Panels::generic>();
extern constexpr Table<MatmulKernel> kAvxVnniMatmuls = kRows.table();
extern constexpr MultiplyProbe kAvxVnniProbe = probe_dots;

}  // namespace lowbit
