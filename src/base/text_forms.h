#pragma once

#include <charconv>
#include <cstdint>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace lowbit {

/// Takes a decimal number from the start of `text`, whatever the locale. Apple's and Android's libc++ have no
/// std::from_chars for floats.
inline std::optional<double> take_number(std::string_view& text) {
  // Only these are shown to the stream, which in libc++ would also consume the B of "700B" as a hexadecimal digit.
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789+-.eE"));
  std::istringstream stream{std::string(digits)};
  stream.imbue(std::locale::classic());
  double number = 0;
  if (!(stream >> number) || !stream.eof()) return std::nullopt;
  text.remove_prefix(digits.size());
  return number;
}

/// Decodes each %XX. A percent sign that begins none stands for itself.
inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

}  // namespace lowbit
