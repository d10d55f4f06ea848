#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "base/token.h"
#include "model/context.h"

namespace lowbit {

/// Gets the number of items finished: before the work, as it goes on, and at its end.
using ItemProgress = std::function<void(size_t done, size_t total)>;

/// Work that needs one sequence of a context, and feeds it one text after another.
class LaneJob {
 public:
  struct Feed {
    std::span<const Token> tokens;  ///< From position 0, valid until the last row is taken. None ends the job.
    size_t first_logits = 0;        ///< Logits are wanted from this position on, which must be among the tokens.
  };

  virtual ~LaneJob() = default;

  /// The most tokens that a feed will have.
  virtual size_t longest_feed() const = 0;
  virtual Feed next_feed() = 0;
  /// Gets the wanted rows in order, on any thread. `scratch` is as long as `logits`.
  virtual void take(size_t position, std::span<const float> logits, std::span<float> scratch) = 0;
};

/// Runs jobs side by side, so that each step has many rows. What a feed shares with the last one on its sequence is not
/// computed again. The context's sequences are overwritten, and left empty.
void run_in_lanes(std::span<LaneJob* const> jobs, Context& context, ThreadPool& pool, const ItemProgress& progress);

template <class Job>
void run_in_lanes(std::vector<Job>& jobs, Context& context, ThreadPool& pool, const ItemProgress& progress) {
  std::vector<LaneJob*> pointers;
  pointers.reserve(jobs.size());
  for (Job& job : jobs) pointers.push_back(&job);
  run_in_lanes(std::span(pointers), context, pool, progress);
}

}  // namespace lowbit
