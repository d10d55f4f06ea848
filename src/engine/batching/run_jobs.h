#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "engine/batching/batcher.h"

namespace lowbit {

// Ways to run a Batcher on the calling thread. Each throws the first error of a job.

/// Gets the number of jobs finished: before the work, as it goes on, and at its end.
using JobProgress = std::function<void(size_t done, size_t total)>;

/// Runs `make_job(i)` for each i below `count`, several at a time so that each step has many rows. They share prefixes.
/// `longest` is the most tokens in any feed.
void run_jobs(Context& context, size_t count, size_t longest,
              const std::function<std::unique_ptr<Job>(size_t)>& make_job, const JobProgress& progress = {});

/// Gets some rows of logits, [rows, vocabulary], of which the first follows the token at `first_position`.
using TakeLogits = std::function<void(size_t first_position, std::span<const float> logits)>;

/// Makes the sequence hold `tokens`, and hands over the logits from `first_logits` on, in order. False if cancelled.
bool compute_logits(Sequence& sequence, std::span<const Token> tokens, size_t first_logits, const TakeLogits& take,
                    const std::function<bool()>& is_cancelled = {});

}  // namespace lowbit
