#pragma once

#include "kernels/isa.h"

namespace lowbit {

/// Every instruction set has one for an encoding of integers.
const MatmulKernel& panel_of(const Isa& isa, const Encoding* encoding);

/// Whether two instruction sets of one tile height give the same bits on a small product of each kind: folded by runs,
/// by groups with sub-groups, and by whole rows. It is quick enough for every start; `selftest` is the thorough one.
bool panels_agree(const Isa& isa, const Isa& trusted);

}  // namespace lowbit
