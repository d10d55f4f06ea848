#pragma once

#include <string_view>

namespace lowbit {

/// Whether the whole text matches a shell's pattern, byte by byte: `*`, `?`, `[a-z]`, `[!a-z]`, and a backslash before
/// a character that stands for itself. A slash is nothing special. The time is at most the product of their lengths.
bool matches_wildcards(std::string_view pattern, std::string_view text);

}  // namespace lowbit
