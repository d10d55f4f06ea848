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

/// `character_at` and `character_before` need valid UTF-8.
Character character_at(std::string_view text, size_t offset);
Character character_before(std::string_view text, size_t offset);

void append_character(std::string& text, char32_t code);

bool is_white_space(char32_t code);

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
