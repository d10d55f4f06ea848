#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

enum class TaskForm {
  continuation,  ///< {context, choices, label}: the choices' own texts are scored.
  lettered,      ///< {question, choices, answer}: the choices are listed, and their letters scored.
  exact,         ///< {question, answer}: the model generates a solution, and its number is checked.
};

struct TaskItem {
  size_t line = 0;     ///< In an array, the item's number, from 1.
  std::string id{};    ///< A number is kept as its digits. Empty if there is none.
  std::string text{};  ///< The context or the question.
  std::string subject{};
  std::vector<std::string> choices{};
  size_t label = 0;
  std::string answer{};  ///< For the exact form: the answer, with any worked solution.
};

/// At least one item, all of one form.
struct TaskFile {
  std::string name;
  TaskForm form = TaskForm::continuation;
  std::vector<TaskItem> items{};
};

/// Reads JSON lines, or one JSON array, as decode_text leaves them. A malformed item is an Error that gives `name`, the
/// place and the cause.
TaskFile parse_task_file(std::string_view text, std::string_view name);

/// The fields of a form, for messages.
std::string_view fields_of(TaskForm form);

}  // namespace lowbit
