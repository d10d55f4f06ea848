#include <algorithm>
#include <atomic>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "cli/chat/chat_input.h"
#include "cli/respelling.h"
#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "text/display/markdown_stream.h"
#include "text/tokenizer/unicode.h"

namespace lowbit::fuzz {
namespace {

class TypedLines : public LineReader {
 public:
  explicit TypedLines(std::string_view text) : lines_(std::string(text)) {}

  /// A carriage return stands for a line feed inside a paste.
  std::optional<std::string> read(const char* /*prompt*/) override {
    std::string line;
    return std::getline(lines_, line) ? std::optional(replace_all(line, "\r", "\n")) : std::nullopt;
  }

 private:
  std::istringstream lines_;
};

void type_in_chat(std::string_view text) {
  const std::atomic<bool> interrupted = false;
  TypedLines lines(text);
  while (const std::optional<ChatInput> input = read_chat_input(lines, interrupted))
    require(input->command.empty() || input->command[0] == '/', "a command starts with a slash");
}

void pass_as_arguments(std::string_view text) {
  const auto ignore = [](const std::string&) {};
  Options options;
  options.add({"MODEL,-m,-hf", "PATH", "", ignore});
  options.add({"QUESTION", "TEXT", "", ignore, text.size() % 2 == 0});
  options.add({"-fa,--flash-attn", "on|off", "", ignore, false, {"on", "off"}});
  options.add({"-n,--n-predict", "N", "", ignore});
  options.add({"-h,--help", "", "", ignore});
  std::vector<std::string> arguments;
  TypedLines lines(text);
  while (const std::optional<std::string> line = lines.read("")) arguments.push_back(*line);
  try {
    require(respell_arguments("run", options, arguments).words.size() >=
                arguments.size() - std::ranges::count(arguments, "--"),
            "no argument is lost");
  } catch (const UsageError&) {
    return;
  }
}

/// Without ANSI styles, and without any of the bytes in `dropped`.
std::string plain_text(std::string_view text, std::string_view dropped) {
  std::string kept;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\x1b') {
      at = text.find('m', at);
    } else if (dropped.find(text[at]) == std::string_view::npos) {
      kept += text[at];
    }
  }
  return kept;
}

void render_as_reply(std::string text) {
  std::erase_if(text, [](char byte) { return byte == '\x1b' || byte == 0; });
  if (find_invalid_utf8(text) != std::string_view::npos) return;
  const bool has_styles = text.size() % 4 != 0;
  MarkdownStream at_once(text.size() % 23, has_styles);
  std::string whole = at_once.push(text);
  whole += at_once.finish();
  MarkdownStream by_character(text.size() % 23, has_styles);
  std::string pieces;
  for (size_t at = 0; at < text.size(); at += character_at(text, at).size)
    pieces += by_character.push(std::string_view(text).substr(at, character_at(text, at).size));
  pieces += by_character.finish();
  require(plain_text(whole, "") == plain_text(pieces, ""), "where the text is cut makes no difference");
  const std::string_view marks = has_styles ? " \n*`#-+\u2022" : " \n";
  require(plain_text(whole, marks) == plain_text(text, marks), "only marks and spaces change");
}

}  // namespace

void terminal(std::string_view input) {
  render_as_reply(std::string(input));
  pass_as_arguments(input);
  type_in_chat(input);
}

}  // namespace lowbit::fuzz
