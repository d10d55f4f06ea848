#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "lab/eval/lanes.h"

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

/// A result for each continuation. Within a group, a start that several share is computed once, logits included.
/// Nothing depends on the grouping, the threads or the batch size.
std::vector<std::vector<Likelihood>> score_continuations(std::span<const std::vector<Continuation>> groups,
                                                         Context& context, ThreadPool& pool,
                                                         const ItemProgress& progress = {});

}  // namespace lowbit
