#define LOWBIT_PRIMITIVES "kernels/dotprod/primitives.h"
#include "kernels/dotprod/byte_matmul.h"
#include "kernels/dotprod/shape.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

constexpr MatmulRows kRows = add_byte_kernels(add_signed_panels<SdotShape>(dot_kernels<Panels::own>()));
extern constexpr Table<MatmulKernel> kDotprodMatmuls = kRows.table();
extern constexpr MultiplyProbe kDotprodProbe = probe_dots;

}  // namespace lowbit
