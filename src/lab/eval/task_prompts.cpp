#include "lab/eval/task_prompts.h"

#include <algorithm>

#include "base/error.h"
#include "io/printable.h"
#include "lab/eval/task_text.h"

namespace lowbit {
namespace {

bool has_question_cue(std::string_view text) {
  return text.starts_with("Question:");
}

bool has_answer_cue(std::string_view text) {
  return without_trailing_space(text).ends_with("Answer:");
}

/// Formats one item's prompt, without few-shot examples.
TaskItem pose_item(TaskItem item, TaskForm form, bool as_question) {
  if (form == TaskForm::lettered) {
    item.text = std::string(without_outer_space(item.text));
    for (size_t i = 0; i < item.choices.size(); ++i) {
      const std::string letter(1, static_cast<char>('A' + i));
      item.text += fmt::format("\n{}. {}", letter, item.choices[i]);
      item.choices[i] = letter;
    }
    item.text += "\nAnswer:";
  } else if (form == TaskForm::exact || as_question) {
    item.text = fmt::format("{}{}{}", has_question_cue(item.text) ? "" : "Question: ", item.text,
                            has_answer_cue(item.text) ? "" : "\nAnswer:");
  }
  return item;
}

std::string subject_heading(std::string subject) {
  if (subject.empty()) return "";
  std::ranges::replace(subject, '_', ' ');
  return fmt::format("The following are multiple choice questions (with answers) about {}.\n\n", subject);
}

/// An example without a subject suits any item, and any example suits an item without one.
bool is_example_for(const TaskItem& example, const TaskItem& item) {
  if (example.text == item.text && example.choices == item.choices) return false;
  return example.subject == item.subject || example.subject.empty() || item.subject.empty();
}

std::string solved_examples(const TaskItem& item, const TaskFile& examples, const TaskPromptOptions& options) {
  std::string text;
  size_t count = 0;
  for (const TaskItem& example : examples.items) {
    if (count == options.shots) break;
    if (!is_example_for(example, item)) continue;
    const TaskItem posed = pose_item(example, examples.form, options.as_question);
    text += fmt::format("{} {}\n\n", posed.text, posed.choices.empty() ? posed.answer : posed.choices[posed.label]);
    ++count;
  }
  if (count < options.shots) {
    fail("{} has too few examples{}: {} besides the item asked; lower --shots {}, or give more with --shots-from",
         examples.name, item.subject.empty() ? "" : " of " + printable(item.subject), count, options.shots);
  }
  return text;
}

}  // namespace

PosedTask pose_task(const TaskFile& task, const TaskFile& examples, const TaskPromptOptions& options) {
  if (examples.form != task.form) {
    fail("{} has items of the form {}, and {} of the form {}; examples must have the task's form", examples.name,
         fields_of(examples.form), task.name, fields_of(task.form));
  }
  PosedTask posed{{task.name, task.form}};
  for (size_t i = 0; i < std::min(options.limit, task.items.size()); ++i) {
    const TaskItem& item = task.items[i];
    posed.items.push_back(pose_item(item, task.form, options.as_question));
    posed.items.back().text.insert(0, subject_heading(item.subject) + solved_examples(item, examples, options));
  }
  return posed;
}

bool lacks_answer_cue(const TaskFile& task) {
  const auto lacks_cue = [](const TaskItem& item) { return has_question_cue(item.text) && !has_answer_cue(item.text); };
  return task.form == TaskForm::continuation && std::ranges::all_of(task.items, lacks_cue);
}

}  // namespace lowbit
