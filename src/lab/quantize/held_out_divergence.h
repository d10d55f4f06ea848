#pragma once

#include <filesystem>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "lab/eval/perplexity.h"
#include "lab/quantize/dense.h"

namespace lowbit {

/// The mean KL divergence of the model in `output`, as it runs by default, from the checkpoint at full precision. The
/// checkpoint runs from a packed copy in `workplace`, so it need not fit in memory.
double measure_divergence(const Checkpoint& checkpoint, const std::filesystem::path& output, const Windows& windows,
                          const std::filesystem::path& workplace, const ComputeContext& compute, Reporter& reporter);

}  // namespace lowbit
