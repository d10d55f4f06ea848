#pragma once

#include "lab/quantize/destination.h"

namespace lowbit {

/// Gives each of the plan's free matrices the format that should lose the least within the target. A packed file gets trellises, and GGUF its own
/// types. A target that cannot be met is an Error that gives the least that can.
void allocate_formats(const SizeTarget& target, const Destination& destination, ThreadPool& pool, ModelPlan& plan);

}  // namespace lowbit
