#include "cli/chat/chat_input.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "io/text_file.h"

namespace lowbit {
namespace {

constexpr std::string_view kQuotes = R"(""")";
constexpr const char* kContinuationPrompt = ". ";

std::optional<std::string> read_quoted(LineReader& reader, std::string text, const std::atomic<bool>& interrupted) {
  while (!text.ends_with(kQuotes)) {
    const auto line = reader.read(kContinuationPrompt);
    if (!line && !interrupted) fail("the input ended inside {0}; close the message with {0}", kQuotes);
    if (!line) return std::nullopt;
    text += '\n' + *line;
  }
  text.resize(text.size() - kQuotes.size());
  if (text.starts_with('\n')) text.erase(0, 1);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

/// The text that starts with this line.
std::optional<std::string> read_rest(LineReader& reader, std::string text, const std::atomic<bool>& interrupted) {
  const bool was_pasted = text.find('\n') != std::string::npos;
  if (was_pasted) return text;
  if (text.starts_with(kQuotes)) return read_quoted(reader, text.substr(kQuotes.size()), interrupted);
  while (text.ends_with('\\')) {
    text.pop_back();
    const auto line = reader.read(kContinuationPrompt);
    if (!line) return interrupted ? std::nullopt : std::optional(text);
    text += '\n' + *line;
  }
  return text;
}

/// Removes a command from the start of a line, and returns it. A path such as /usr/bin is no command. Of several pasted
/// lines, only those after "/system " are a command's.
std::string take_command(std::string& line) {
  const size_t start = line.find_first_not_of(" \t");
  if (start == std::string::npos || line[start] != '/') return {};
  const size_t end = std::min(line.find_first_of(" \t\n", start), line.size());
  std::string command = line.substr(start, end - start);
  const bool has_lines = line.find('\n') < line.find_last_not_of(" \t\n");
  if (command.find('/', 1) != std::string::npos || (has_lines && !line.starts_with("/system "))) return {};
  line.erase(0, line.find_first_not_of(" \t", end));
  line.erase(line.find_last_not_of(" \t\n") + 1);
  return command;
}

}  // namespace

std::string unquoted(std::string_view text) {
  const bool is_quoted =
      text.size() >= 2 && (text[0] == '\'' || text[0] == '"') && text.find(text[0], 1) == text.size() - 1;
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

std::optional<ChatInput> read_chat_input(LineReader& reader, const std::atomic<bool>& interrupted) {
  std::optional<std::string> line = reader.read("> ");
  if (!line) return std::nullopt;
  std::string command = take_command(*line);
  const std::optional<std::string> text = read_rest(reader, std::move(*line), interrupted);
  if (!text) return std::nullopt;
  return ChatInput{std::move(command), decode_text(*text, "the message")};
}

}  // namespace lowbit
