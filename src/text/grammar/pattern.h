#pragma once

#include <optional>
#include <string_view>

#include "text/grammar/string_automaton.h"

namespace lowbit {

/// The strings in which an ECMAScript regular expression (valid UTF-8) finds a match. Empty if the expression is
/// malformed, too large, or beyond the subset of docs/server.md.
std::optional<StringAutomaton> compile_pattern(std::string_view pattern, WorkLimit& work);

/// An expression that matches only strings of this JSON Schema format. Empty if there is none.
std::string pattern_of_format(std::string_view format);

}  // namespace lowbit
