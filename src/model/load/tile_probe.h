#pragma once

#include <cstddef>

#include "base/thread_pool.h"
#include "kernels/isa.h"
#include "model/model.h"

/// The instruction set and the ternary kernel decide the layout of the weights, so they must be chosen before loading.
/// They are timed on synthetic weights for a fraction of a second. Small models skip that and get the defaults.
namespace lowbit {

/// Returns the instruction set that the options name, if any. Otherwise it returns the best that reads a packed file's
/// tiles in place, or for any other checkpoint the fastest.
const Isa& choose_isa(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter);

/// Like `choose_isa` for a checkpoint that is not packed, but skips the timing if the default has won before.
const Isa& remembered_isa(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool);

/// The encoding of the quickest family of ternary kernels.
const Encoding& quickest_ternary_encoding(const Checkpoint& checkpoint, const LoadOptions& options, const Isa& isa,
                                          ThreadPool& pool);

}  // namespace lowbit
