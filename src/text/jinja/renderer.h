#pragma once

#include "text/jinja/syntax.h"

namespace lowbit::jinja {

/// Runs a template's statements. `line` is kept at the current line number, for the caller's error message.
Text render(const Block& body, const Dict& variables, int& line);

}  // namespace lowbit::jinja
