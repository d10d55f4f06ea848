#define LOWBIT_PRIMITIVES "kernels/amx/primitives.h"
#include "kernels/amx/panel_rows.h"

namespace lowbit {

extern constexpr Table<MatmulKernel> kAmxMatmuls = kAmxRows.table();

}  // namespace lowbit
