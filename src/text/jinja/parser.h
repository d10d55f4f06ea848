#pragma once

#include <string_view>

#include "text/jinja/syntax.h"

namespace lowbit::jinja {

/// `line` follows the progress, for the caller's error message.
Program parse(std::string_view source, int& line);

}  // namespace lowbit::jinja
