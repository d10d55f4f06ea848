#pragma once

#include <string>
#include <string_view>

namespace lowbit {

/// A string from a stranger's file, made fit for a message: short, on one line, and unable to drive a terminal.
std::string printable(std::string_view text);

}  // namespace lowbit
