#pragma once

#include "base/atomic_file.h"
#include "base/reporter.h"
#include "base/thread_pool.h"
#include "io/checkpoint.h"
#include "model/load/plan.h"
#include "model/load/presets.h"

namespace lowbit {

/// Throws early any Error that `convert_to_gguf` would throw after the checkpoint was packed with this plan.
void check_fits_gguf(const Checkpoint& checkpoint, const ModelPlan& plan);

/// Writes a packed file's weights, in the formats that they have, as one GGUF file that llama.cpp runs.
/// What GGUF cannot express is an Error that names it.
void convert_to_gguf(const Checkpoint& checkpoint, AtomicFile& file, ThreadPool& pool, Reporter& reporter,
                     const Preset* preset = nullptr);

/// An upper bound on the size of the plan's model as GGUF, which is a few hundred bytes too high for each tensor.
size_t most_gguf_bytes(const Checkpoint& checkpoint, const ModelPlan& plan);

}  // namespace lowbit
