#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/batching/run_jobs.h"

namespace lowbit {

/// A text whose last tokens are to be scored. At least one token comes before them.
struct Continuation {
  std::vector<Token> tokens;
  size_t scored = 0;
};

struct Likelihood {
  double log_probability = 0;
  bool greedy = true;  ///< Whether greedy decoding would give these very tokens.
};

/// Returns a result for each continuation. Within a group, a shared prefix is computed once, logits included. The
/// results do not depend on the grouping, the threads or the batch size.
std::vector<std::vector<Likelihood>> score_continuations(std::span<const std::vector<Continuation>> groups,
                                                         Context& context, const JobProgress& progress = {});

}  // namespace lowbit
