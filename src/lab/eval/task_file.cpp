#include "lab/eval/task_file.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/json.h"
#include "io/printable.h"
#include "lab/eval/task_text.h"

namespace lowbit {
namespace {

constexpr size_t kLetters = 26;

/// The parser's own message would count lines from the start of this one.
Json parse_item_line(std::string_view line) {
  try {
    return parse_json(line, "the line");
  } catch (const JsonSyntaxError&) {
    fail("this is not valid JSON; each line must hold one whole object");
  }
}

/// A table that is exported as JSON has a null for each empty cell.
bool has_field(const Json& object, const char* key) {
  return !member(object, key).is_null();
}

TaskForm form_of(const Json& object) {
  if (!object.is_object()) fail("this is not a JSON object, as each item must be");
  if (has_field(object, "context")) return TaskForm::continuation;
  if (!has_field(object, "question")) fail(R"(the item has no "context" and no "question")");
  return has_field(object, "choices") ? TaskForm::lettered : TaskForm::exact;
}

const Json& required_field(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (value.is_null()) fail("the item has no \"{}\"", key);
  return value;
}

std::string without_exponent(const Json& number) {
  std::string shortest = number.dump();
  if (shortest.find('e') == std::string::npos) return shortest;
  std::array<char, 400> digits{};  // A double has at most 324 places.
  char* first = digits.data();
  return {first, std::to_chars(first, first + digits.size(), number.get<double>(), std::chars_format::fixed).ptr};
}

/// Exporters write a choice or an answer such as "12" as a number.
std::string field_text(const Json& value, std::string_view name) {
  if (value.is_number()) return without_exponent(value);
  if (!value.is_string()) fail("{} must be a string, not {}", name, printable(value.dump()));
  return value.get<std::string>();
}

std::string filled_text(const Json& value, std::string_view name) {
  std::string text = field_text(value, name);
  if (without_trailing_space(text).empty()) fail("{} is empty", name);
  return text;
}

std::string required_text(const Json& object, const char* key) {
  return filled_text(required_field(object, key), fmt::format("\"{}\"", key));
}

std::string optional_text(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_null() ? "" : field_text(value, fmt::format("\"{}\"", key));
}

std::vector<std::string> read_choices(const Json& object, TaskForm form) {
  const Json& list = required_field(object, "choices");
  if (!list.is_array() || list.size() < 2) fail(R"("choices" must be a list of two or more strings)");
  const bool lettered = form == TaskForm::lettered;
  if (lettered && list.size() > kLetters) fail("there are {} choices, and only {} letters", list.size(), kLetters);
  std::vector<std::string> choices;
  for (const Json& choice : list) {
    const std::string name = fmt::format("choice {} of {}", choices.size() + 1, list.size());
    choices.push_back(lettered ? field_text(choice, name) : filled_text(choice, name));
  }
  return choices;
}

std::optional<double> label_index(const Json& label) {
  if (label.is_number()) return label.get<double>();
  if (!label.is_string()) return std::nullopt;
  std::string_view text = without_outer_space(label.get_ref<const std::string&>());
  // As in "(B)", "B)" and "B.", and a spreadsheet's "1.0".
  if (text.starts_with('(')) text.remove_prefix(1);
  if (text.ends_with(')') || text.ends_with('.')) text.remove_suffix(1);
  if (text.ends_with(".0")) text.remove_suffix(2);
  if (text.size() == 1 && text[0] >= 'A' && text[0] <= 'Z') return text[0] - 'A';
  if (text.size() == 1 && text[0] >= 'a' && text[0] <= 'z') return text[0] - 'a';
  unsigned index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return index;
}

size_t read_label(const Json& object, TaskForm form, size_t choices) {
  const bool is_answer = !has_field(object, "label") && (form == TaskForm::lettered || has_field(object, "answer"));
  const char* key = is_answer ? "answer" : "label";
  const Json& label = required_field(object, key);
  const auto index = label_index(label);
  if (!index || *index < 0 || *index >= static_cast<double>(choices) || *index != std::floor(*index)) {
    fail("\"{}\" is {}, which is none of the {} choices; give a number from 0 to {}, or a letter", key,
         printable(label.dump()), choices, choices - 1);
  }
  return static_cast<size_t>(*index);
}

TaskItem read_item(const Json& object, TaskForm form, size_t line) {
  TaskItem item{.line = line, .id = optional_text(object, "id")};
  item.text = required_text(object, form == TaskForm::continuation ? "context" : "question");
  if (form == TaskForm::exact) {
    item.answer = required_text(object, "answer");
    if (!expected_number(item.answer)) {
      fail(R"(without "choices", the "answer" must be a number, or end in "#### " and a number)");
    }
    return item;
  }
  if (form == TaskForm::lettered) item.subject = optional_text(object, "subject");
  item.choices = read_choices(object, form);
  item.label = read_label(object, form, item.choices.size());
  return item;
}

void add_item(TaskFile& file, const Json& object, size_t line) {
  const TaskForm form = form_of(object);
  if (!file.items.empty() && form != file.form) {
    fail("the item is not of the form {}, as those before it are; keep one form to a file", fields_of(file.form));
  }
  file.form = form;
  file.items.push_back(read_item(object, form, line));
}

void add_lines(TaskFile& file, std::string_view text) {
  for (size_t line = 1; !text.empty(); ++line) {
    const std::string_view content = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(content.size() + 1, text.size()));
    try {
      if (!without_trailing_space(content).empty()) add_item(file, parse_item_line(content), line);
    } catch (const Error& error) {
      fail("{}, line {}: {}", file.name, line, error.what());
    }
  }
}

void add_array(TaskFile& file, const Json& array) {
  for (const Json& object : array) {
    const size_t number = file.items.size() + 1;
    try {
      add_item(file, object, number);
    } catch (const Error& error) {
      fail("{}, item {}: {}", file.name, number, error.what());
    }
  }
}

bool is_array_of_items(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && text[first] == '[';
}

}  // namespace

TaskFile parse_task_file(std::string_view text, std::string_view name) {
  TaskFile file{std::string(name)};
  if (is_array_of_items(text)) {
    // Lift the limit on values, so that an array may have as many items as a JSON lines file.
    add_array(file, parse_json(text, name, {.most_values = SIZE_MAX}));
  } else {
    add_lines(file, text);
  }
  if (file.items.empty()) fail("{} is empty; a task file has one JSON object on each line", name);
  return file;
}

std::string_view fields_of(TaskForm form) {
  constexpr std::string_view kFields[] = {"{context, choices, label}", "{question, choices, answer}",
                                          "{question, answer}"};
  return kFields[static_cast<size_t>(form)];
}

}  // namespace lowbit
