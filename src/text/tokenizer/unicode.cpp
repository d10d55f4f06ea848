#include "text/tokenizer/unicode.h"

#include <array>
#include <cstdint>

#include <utf8proc.h>

#include "text/tokenizer/unicode_tables.h"

namespace lowbit {
namespace {

/// Printable Latin-1 stands for itself; the other 68 bytes take the code points from U+0100 on.
constexpr auto kCodeOfByte = [] {
  std::array<char32_t, 256> codes{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = printable ? byte : next++;
  }
  return codes;
}();

constexpr auto kByteOfCode = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < 256; ++byte) bytes[kCodeOfByte[byte]] = byte;
  return bytes;
}();

/// The size is 0 for invalid bytes.
inline Character decode(std::string_view text, size_t offset) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data()) + offset;
  if (*bytes < 0x80) return {*bytes, 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - offset), &code);
  return {static_cast<char32_t>(code), size < 0 ? 0 : static_cast<size_t>(size)};
}

}  // namespace

size_t find_invalid_utf8(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const size_t size = decode(text, at).size;
    if (size == 0) return at;
    at += size;
  }
  return std::string_view::npos;
}

Character character_at(std::string_view text, size_t offset) {
  return decode(text, offset);
}

Character character_before(std::string_view text, size_t offset) {
  size_t start = offset - 1;
  while (!starts_character(text[start])) --start;
  return decode(text, start);
}

void append_character(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), static_cast<size_t>(size));
}

void append_lower_case(std::string& text, char32_t code) {
  const CaseRange* range = find_range(kUpperCase, code);
  const bool is_upper = range != nullptr && (code - range->first) % range->stride == 0;
  append_character(text, is_upper ? range->lower + (code - range->first) : code);
  if (code == U'İ') append_character(text, U'\u0307');  // The one lower case that has two characters.
}

std::string lower_case_text(std::string_view text) {
  std::string lowered;
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text, at);
    append_lower_case(lowered, character.code);
    at += character.size;
  }
  return lowered;
}

bool is_white_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return code == 0x85 || category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

size_t skip_space_left(std::string_view text, size_t at, size_t limit) {
  while (at > limit && is_white_space(character_before(text, at).code)) at -= character_before(text, at).size;
  return at;
}

size_t skip_space_right(std::string_view text, size_t at) {
  while (at < text.size() && is_white_space(character_at(text, at).code)) at += character_at(text, at).size;
  return at;
}

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_character(spelling, kCodeOfByte[static_cast<uint8_t>(byte)]);
  return spelling;
}

std::string unspell_bytes(std::string_view spelling) {
  std::string bytes(spelling);
  size_t count = 0;
  for (size_t at = 0; at < spelling.size();) {
    const auto [code, size] = decode(spelling, at);
    if (size == 0 || code >= kByteOfCode.size() || kByteOfCode[code] < 0) return std::string(spelling);
    bytes[count++] = static_cast<char>(kByteOfCode[code]);
    at += size;
  }
  bytes.resize(count);
  return bytes;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace lowbit
