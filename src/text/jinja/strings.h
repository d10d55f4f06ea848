#pragma once

#include <cstdint>
#include <string_view>

#include "text/jinja/value.h"

// Python's string algorithms. A negative `limit` means no limit.
namespace lowbit::jinja {

enum class Ends { left, right, both };
enum class Case { lower, upper, capitalized, title };

/// Takes linear time for any needle.
size_t find_bytes(std::string_view text, std::string_view needle, size_t from = 0);

Items characters_of(const Text& text);
/// `characters` is a string, or none for white space.
Text strip(const Text& text, const Value& characters, Ends ends);
/// `separator` is a string, or none for runs of white space.
Items split(const Text& text, const Value& separator, int64_t limit);
Items split_lines(const Text& text);
Text join(const Items& strings, const Text& separator);
Text replace(const Text& text, const Text& old, const Text& replacement, int64_t limit);
Text change_case(const Text& text, Case wanted);
/// Markup stays as it is.
Text escape_html(const Text& text);

}  // namespace lowbit::jinja
