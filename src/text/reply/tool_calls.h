#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_style.h"

namespace lowbit {

struct ToolCall {
  std::string name;
  std::string arguments;  ///< JSON.
};

/// Appends the tool calls in a text to `calls`, and returns the rest. A truncated or malformed call stays text. An
/// object without an opener is a call only if it has arguments and names one of the `tools`.
std::string extract_calls(std::string_view text, const CallSyntax& syntax, std::span<const std::string> tools,
                          std::vector<ToolCall>& calls);

}  // namespace lowbit
