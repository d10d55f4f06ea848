#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "cli/terminal/line_reader.h"

namespace lowbit {

/// A message for the model, or a command such as /set with the text that follows it.
struct ChatInput {
  std::string command;  ///< With its slash. Empty for a message.
  std::string text;
};

/// A terminal puts quotes around the name of a file that is dropped on it, and people put them around a text.
std::string unquoted(std::string_view text);

/// Reads one input, of one line or several. Nothing at the end of the input, or once `interrupted` is set.
std::optional<ChatInput> read_chat_input(LineReader& reader, const std::atomic<bool>& interrupted);

}  // namespace lowbit
