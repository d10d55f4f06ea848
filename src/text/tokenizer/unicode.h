#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>

namespace lowbit {

struct Character {
  char32_t code;
  size_t size;
};

/// The offset of the first byte that is not valid UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

/// Whether a byte of UTF-8 is the first of its character.
constexpr bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
}

/// `character_at` and `character_before` need valid UTF-8.
Character character_at(std::string_view text, size_t offset);
Character character_before(std::string_view text, size_t offset);

void append_character(std::string& text, char32_t code);

void append_lower_case(std::string& text, char32_t code);
/// Needs valid UTF-8.
std::string lower_case_text(std::string_view text);

bool is_white_space(char32_t code);
/// The start of the white space that ends at `at`, but not before `limit`.
size_t skip_space_left(std::string_view text, size_t at, size_t limit);
/// The end of the white space that starts at `at`.
size_t skip_space_right(std::string_view text, size_t at);

/// Both ends are included.
struct CodeRange {
  char32_t first;
  char32_t last;
};

/// A range of characters, and an older one of the same category and the same length in UTF-8.
struct StandIn {
  char32_t first;
  char32_t last;
  char32_t older;
};

/// Every `stride`-th character of a range is in upper case, and is as far from its lower case as `first` from `lower`.
struct CaseRange {
  char32_t first;
  char32_t last;
  char32_t stride;
  char32_t lower;
};

/// The row of a sorted table of ranges that holds `code`, or null.
template <class Table>
auto find_range(const Table& table, char32_t code) {
  const auto row = std::partition_point(std::begin(table), std::end(table), [&](auto r) { return r.last < code; });
  return row != std::end(table) && row->first <= code ? &*row : nullptr;
}

/// Byte-level vocabularies spell each byte as one printable character: a space is "Ġ".
std::string spell_bytes(std::string_view bytes);
/// The inverse of `spell_bytes`. A spelling with any other character stands for itself.
std::string unspell_bytes(std::string_view spelling);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace lowbit
