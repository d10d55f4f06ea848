#pragma once

#include "lab/quantize/destination.h"

namespace lowbit {

/// Gives each of the plan's matrices whose format is open the format that should lose the least within the recipe's
/// size. A packed file gets trellises, and GGUF its own types. A target that cannot be met is an Error that gives the
/// least that can.
void allocate_formats(const Recipe& recipe, const Destination& destination, ThreadPool& pool, ModelPlan& plan);

}  // namespace lowbit
