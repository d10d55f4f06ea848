#pragma once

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

}  // namespace lowbit
