#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "base/token.h"
#include "io/checkpoint.h"
#include "base/thread_pool.h"

namespace lowbit {

/// At least `tokens` tokens of conversations, in the model's chat template, whose replies the model samples itself. They are the same on every CPU.
/// The reporter hears of the task "writing", which counts tokens.
std::vector<Token> write_own_text(const Checkpoint& checkpoint, const std::string& isa, size_t tokens, ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit
