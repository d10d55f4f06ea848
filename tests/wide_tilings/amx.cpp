// The AMX kernels on portable primitives and a model of the tiles, so that any CPU can test them.
#define LOWBIT_PRIMITIVES "wide_tilings/amx_primitives.h"
#include "kernels/amx/panel_rows.h"

namespace lowbit {

extern constexpr Table<MatmulKernel> kModelledAmxMatmuls = kAmxRows.table();

}  // namespace lowbit
