#include "text/jinja/characters.h"

#include <algorithm>
#include <array>
#include <locale>
#include <sstream>

#include <utf8proc.h>

namespace lowbit::jinja {
namespace {

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

Character decode(std::string_view text, size_t begin, size_t end) {
  utf8proc_int32_t code = 0;
  const auto size = static_cast<utf8proc_ssize_t>(end - begin);
  const bool valid = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[begin]), size, &code) == size;
  return {valid ? static_cast<char32_t>(code) : U'\uFFFD', begin, end};
}

utf8proc_category_t category(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_separator(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_ZS && category(code) <= UTF8PROC_CATEGORY_ZP;
}

}  // namespace

Character character_at(std::string_view text, size_t begin) {
  size_t end = begin + 1;
  while (end < text.size() && continues_character(text[end])) ++end;
  return decode(text, begin, end);
}

Character character_before(std::string_view text, size_t end) {
  size_t begin = end - 1;
  while (begin > 0 && continues_character(text[begin])) --begin;
  return decode(text, begin, end);
}

size_t count_characters(std::string_view text) {
  if (text.empty()) return 0;
  return text.size() - static_cast<size_t>(std::count_if(text.begin() + 1, text.end(), continues_character));
}

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(char32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return code == 0x85 || is_separator(code);
}

bool is_printable(char32_t code) {
  if (code < 0x80) return code >= ' ' && code != 0x7F;
  return category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS;
}

size_t skip_space(std::string_view text, size_t begin) {
  while (begin < text.size()) {
    const Character next = character_at(text, begin);
    if (!is_space(next.code)) break;
    begin = next.end;
  }
  return begin;
}

size_t size_without_trailing_space(std::string_view text) {
  size_t end = text.size();
  while (end > 0) {
    const Character last = character_before(text, end);
    if (!is_space(last.code)) break;
    end = last.begin;
  }
  return end;
}

std::optional<double> parse_number(std::string_view text) {
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  double number = 0;
  if (stream >> number && stream.eof()) return number;
  return std::nullopt;
}

}  // namespace lowbit::jinja
