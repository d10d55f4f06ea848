#pragma once

#include <cstddef>
#include <limits>

#include "lab/eval/task_file.h"

namespace lowbit {

struct TaskPromptOptions {
  size_t limit = std::numeric_limits<size_t>::max();
  /// The number of few-shot examples before each item: the first ones of its subject, other than itself.
  size_t shots = 0;
  /// Whether to wrap a context in "Question: " and "\nAnswer:" if it lacks them. Question forms ignore this.
  bool as_question = false;
};

/// A task as the model sees it: an item's `text` is its whole prompt, and its `choices` are what is scored.
struct PosedTask : TaskFile {};

/// Writes lm-eval's prompts for the first `limit` items. `examples` may be the task itself; too few are an Error.
PosedTask pose_task(const TaskFile& task, const TaskFile& examples, const TaskPromptOptions& options);

/// Whether every context starts with "Question:" and none ends with "Answer:", as if `as_question` were forgotten.
bool lacks_answer_cue(const TaskFile& task);

}  // namespace lowbit
