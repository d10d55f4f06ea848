#pragma once

#include "text/jinja/syntax.h"

namespace lowbit::jinja {

/// Runs a template's statements. `line` follows the progress, for the caller's error message.
Text render(const Block& body, const Dict& variables, int& line);

}  // namespace lowbit::jinja
