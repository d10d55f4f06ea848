#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "text/grammar/string_automaton.h"

namespace lowbit {

/// Which way to decide where validators differ, or where only a part of the valid values is known.
enum class Leaning {
  narrow,  ///< Only what is surely valid.
  wide,    ///< Everything that may be valid, so that the rest is surely not.
};

constexpr Leaning opposite(Leaning leaning) {
  return leaning == Leaning::narrow ? Leaning::wide : Leaning::narrow;
}

/// The strings in which an ECMAScript regular expression (valid UTF-8) finds a match; leaning wide, also those in which
/// Python does. Empty if the expression is malformed, too large, or beyond the subset of docs/reference/schemas.md.
std::optional<StringAutomaton> compile_pattern(std::string_view pattern, Leaning leaning, WorkLimit& work);

/// A pattern, and a limit on the length of its strings.
struct LimitedPattern {
  std::string pattern;
  uint32_t max_length;
};

/// Takes the limit out of a leading "^(?=.{m,n}$)", where it would multiply the states by n. Empty if there is none.
std::optional<LimitedPattern> split_off_length(std::string_view pattern);

}  // namespace lowbit
