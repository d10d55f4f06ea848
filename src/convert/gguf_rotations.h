#pragma once

#include "io/gguf_writer.h"
#include "model/load/plan.h"

namespace lowbit {

/// For a folder that is written as GGUF: adds the keys that list its rotated tensors, if it has any.
void write_gguf_rotations(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf);

}  // namespace lowbit
