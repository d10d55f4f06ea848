#include "cli/flags/prompt_flags.h"

#include <iostream>
#include <iterator>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "cli/flags/file_names.h"
#include "io/text_file.h"

namespace lowbit {
namespace {

/// Validates the encoding before templating, so that an error gives the position in the user's own text.
void check_encoding(const std::optional<std::string>& text, std::string_view name) {
  if (text) decode_text(*text, name);
}

}  // namespace

void TextFlags::declare(Options& options) {
  options.operand("-p,--prompt", "TEXT", prompt, "The prompt, exactly as given; standard input is then not read");
  options.operand("-f,--file", "FILE", file, "Read the prompt, or the rest of it, from a file; - is standard input");
}

std::string TextFlags::read(EmptyFile empty_file) const {
  check_encoding(prompt, "the prompt");
  if (!file) return prompt.value_or("");
  const std::string text = read_text_argument(*file);
  if (text.empty() && empty_file == EmptyFile::refused)
    fail("{} is empty, so there is no prompt", name_of_input(*file));
  return prompt ? *prompt + "\n\n" + text : text;
}

std::string read_text_argument(const std::string& file) {
  if (file != "-") return read_text_file(file);
  return decode_text(std::string(std::istreambuf_iterator<char>(std::cin), {}), name_of_input(file));
}

Json read_json_argument(const std::string& file) {
  return parse_json(read_text_argument(file), name_of_input(file));
}

void TemplateFileFlag::declare(Options& options) {
  options.operand("--chat-template-file", "FILE", file_, "A Jinja chat template to use in place of the model's own");
}

std::optional<std::string> TemplateFileFlag::read() const {
  if (!file_) return std::nullopt;
  std::string text = read_text_argument(*file_);
  if (text.empty()) fail("{} is empty, so there is no chat template", name_of_input(*file_));
  return text;
}

void declare_unlisted_properties(Options& options, bool& admits_unlisted) {
  options.flag("--unlisted-properties", admits_unlisted,
               "Let JSON have properties that its schema allows but does not list");
}

void TemplateFlags::declare(Options& options) {
  template_file.declare(options);
  options.add({"--think", "on|off", "Whether the model reasons first (default: the template's choice)",
               [this](const std::string& value) {
                 const std::string choice = lower_case(value);
                 if (choice != "on" && choice != "off")
                   throw UsageError("--think takes on or off, not \"" + value + '"');
                 think_ = choice == "on";
               }});
  options.operand("--tools", "FILE", tools_file_, "A JSON array of tools, in OpenAI's form");
}

void TemplateFlags::declare_system(Options& options) {
  options.operand("--system,--system-prompt,-sys", "TEXT", system_, "The system prompt");
}

ChatRequest TemplateFlags::request(const ChatTemplate& chat_template, Reporter& reporter) const {
  check_encoding(system_, "the system prompt");
  if (think_.has_value() && !chat_template.can_switch_thinking()) {
    reporter.notice("--think has no effect: this model's chat template has no such switch");
  }
  ChatRequest request{.think = think_};
  if (system_) request.add_message("system", *system_);
  if (tools_file_) {
    request.tools = read_json_argument(*tools_file_);
    if (!request.tools.is_array()) fail("{} must hold an array of tools, in OpenAI's form", *tools_file_);
  }
  return request;
}

}  // namespace lowbit
