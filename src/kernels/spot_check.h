#pragma once

#include "kernels/isa.h"

namespace lowbit {

/// The "panel" kernel of an integer encoding, which every instruction set has.
const MatmulKernel& panel_of(const Isa& isa, const Encoding* encoding);

/// Whether two instruction sets of equal tile height give identical results on three small matmuls: with group scales,
/// sub-group scales and row scales. It is fast enough for every start; `selftest` is the thorough check.
bool panels_agree(const Isa& isa, const Isa& trusted);

}  // namespace lowbit
