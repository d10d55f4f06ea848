// The kernels in the shape that AVX-VNNI gives them, on portable primitives.
#define LOWBIT_LANES 8
#define LOWBIT_PORTABLE_DOT unsigned_into_lane
#define LOWBIT_PORTABLE_TOKENS 6
#define LOWBIT_PORTABLE_FLOAT_ROWS 6
#define LOWBIT_PRIMITIVES "kernels/portable/primitives.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

constexpr MatmulRows kRows = dot_kernels<Panels::generic>();
extern constexpr Table<MatmulKernel> kModelledAvxVnniMatmuls = kRows.table();

}  // namespace lowbit
