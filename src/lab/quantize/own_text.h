#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

#include "base/reporter.h"
#include "base/token.h"
#include "io/checkpoint.h"
#include "lab/quantize/dense.h"

namespace lowbit {

/// At least `tokens` tokens of conversations, in the model's chat template, whose replies the model samples itself.
/// They are the same on every CPU. It runs from a copy in `workplace`. The reporter hears of the task "writing", which
/// counts tokens.
std::vector<Token> write_own_text(const Checkpoint& checkpoint, size_t tokens, const std::filesystem::path& workplace,
                                  const ComputeContext& compute, Reporter& reporter);

}  // namespace lowbit
