#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "engine/batching/run_jobs.h"
#include "lab/eval/task_prompts.h"

namespace lowbit {

class Tokenizer;

struct TaskRunOptions {
  /// These two stop generation in the exact form.
  size_t max_tokens = 256;
  std::vector<Token> stop_tokens{};
  JobProgress progress{};
};

/// Each vector has an entry per item, or none if the form does not have it. Scores are 0 or 1, ready for statistics.h.
struct TaskScores {
  std::vector<double> correct;         ///< The likeliest choice, or the reply's last number, is right.
  std::vector<double> correct_norm;    ///< The choice that is likeliest per character is right.
  std::vector<double> correct_strict;  ///< The number after the reply's "#### " is right.
  std::vector<std::vector<double>> log_likelihoods;
  std::vector<std::string> replies;
  size_t truncated = 0;  ///< The number of prompts left-truncated to fit the context. A notice reports it too.
};

/// Scores as lm-eval does. The result does not depend on the threads or the batch size.
TaskScores run_task(const PosedTask& task, Context& context, const Tokenizer& tokenizer, Reporter& reporter,
                    const TaskRunOptions& options = {});

}  // namespace lowbit
