#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "kernels/isa.h"
#include "model/model.h"

/// The two choices that decide the layout of the weights. They have to be made before there is a step to time, so their
/// races run on made-up weights, for a fraction of a second. A small model is not worth that, and gets the defaults.
namespace lowbit {

/// The instruction set that the options name. Otherwise, for a packed file, the best that reads its tiles in place;
/// and for any other checkpoint, the quickest.
const Isa& choose_isa(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter);

/// The same for a checkpoint that is not packed, but without a probe if the default has won before.
const Isa& remembered_isa(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool);

/// The encoding of the quickest family of ternary kernels.
const Encoding& quickest_ternary_encoding(const Checkpoint& checkpoint, const LoadOptions& options, const Isa& isa,
                                          ThreadPool& pool);

}  // namespace lowbit
