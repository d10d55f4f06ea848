#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace lowbit::jinja {

/// A code point and the bytes [begin, end) that hold it. Malformed bytes read as U+FFFD.
struct Character {
  char32_t code;
  size_t begin;
  size_t end;
};

Character character_at(std::string_view text, size_t begin);
Character character_before(std::string_view text, size_t end);
size_t count_characters(std::string_view text);
std::string to_utf8(char32_t code);

/// Python's str.isspace and str.isprintable.
bool is_space(char32_t code);
bool is_printable(char32_t code);

/// The first offset from `begin` on that is not white space, and the size without trailing white space.
size_t skip_space(std::string_view text, size_t begin);
size_t size_without_trailing_space(std::string_view text);

/// A whole text as a decimal number, whatever the locale.
std::optional<double> parse_number(std::string_view text);

}  // namespace lowbit::jinja
