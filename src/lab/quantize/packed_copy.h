#pragma once

#include <filesystem>

#include "lab/quantize/dense.h"
#include "model/model.h"

namespace lowbit {

/// The checkpoint in these options' formats, as a packed file on the disk of `workplace` that has no name. A model runs
/// from its mapping, and so need not fit in memory.
Checkpoint packed_copy(const Checkpoint& checkpoint, LoadOptions options, const std::filesystem::path& workplace,
                       const ComputeContext& compute, Reporter& reporter);

}  // namespace lowbit
