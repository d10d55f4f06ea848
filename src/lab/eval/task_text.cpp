#include "lab/eval/task_text.h"

#include <algorithm>
#include <vector>

#include "text/tokenizer/regex.h"

namespace lowbit {
namespace {

constexpr std::string_view kAnswerMark = "#### ";

std::vector<TextRange> find_white_space(std::string_view text) {
  static const Regex spaces(R"(\s+)");
  return spaces.find_all(text);
}

std::string plain_number(std::string_view text, TextRange range) {
  std::string number(text.substr(range.begin, range.end - range.begin));
  std::erase_if(number, [](char letter) { return letter == ',' || letter == '$'; });
  if (number.ends_with('.')) number.pop_back();
  return number;
}

}  // namespace

std::string_view without_trailing_space(std::string_view text) {
  const auto spaces = find_white_space(text);
  return !spaces.empty() && spaces.back().end == text.size() ? text.substr(0, spaces.back().begin) : text;
}

std::string_view without_outer_space(std::string_view text) {
  text = without_trailing_space(text);
  const auto spaces = find_white_space(text);
  return !spaces.empty() && spaces.front().begin == 0 ? text.substr(spaces.front().end) : text;
}

std::optional<std::string> expected_number(std::string_view answer) {
  static const Regex number("-?[$0-9.,]*[0-9][.]?");
  if (const size_t mark = answer.rfind(kAnswerMark); mark != std::string_view::npos) {
    answer.remove_prefix(mark + kAnswerMark.size());
  }
  answer = without_outer_space(answer);
  const auto found = number.find_all(answer);
  if (found.empty() || found[0].end - found[0].begin != answer.size()) return std::nullopt;
  return plain_number(answer, found[0]);
}

std::optional<std::string> marked_number(std::string_view reply) {
  static const Regex marked(std::string(kAnswerMark) + "-?[0-9.,]+");
  const auto found = marked.find_all(reply);
  if (found.empty()) return std::nullopt;
  return plain_number(reply, {found[0].begin + kAnswerMark.size(), found[0].end});
}

std::optional<std::string> last_number(std::string_view reply) {
  static const Regex number("-?(?:[$0-9.,]{2,}|[0-9])");
  const auto found = number.find_all(reply);
  if (found.empty()) return std::nullopt;
  return plain_number(reply, found.back());
}

}  // namespace lowbit
