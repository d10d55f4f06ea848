#define LOWBIT_PRIMITIVES "kernels/dotprod/primitives.h"
#include "kernels/dotprod/byte_matmul.h"
#include "kernels/dotprod/shape.h"
#include "kernels/dotprod/value_quads.h"
#include "kernels/generic/dot_kernels.h"

namespace lowbit {

constexpr MatmulRows kRows = add_byte_kernels<SignedByteDot>(add_signed_panels<SdotShape>(dot_kernels<Panels::own>()));
extern constexpr KernelAdditions kDotprodKernels{kRows.table(), probe_dots, weigh_integer_values<ValueQuads>};

}  // namespace lowbit
