#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace lowbit::jinja {

/// `line` is kept at the current line number, for the caller's error message.
Program parse(std::string_view source, int& line);

}  // namespace lowbit::jinja
