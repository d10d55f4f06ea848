#include "io/pictures/data_url.h"

#include <array>

#include "io/pictures/decode.h"

namespace lowbit {
namespace {

constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// By character; -1 for one that is no digit.
constexpr auto kBase64Values = [] {
  std::array<int16_t, 256> values{};
  values.fill(-1);
  for (size_t digit = 0; digit < kBase64Digits.size(); ++digit)
    values[static_cast<uint8_t>(kBase64Digits[digit])] = static_cast<int16_t>(digit);
  return values;
}();

}  // namespace

bool is_data_url(std::string_view url) {
  const size_t comma = url.find(',');
  return url.starts_with("data:") && comma != std::string_view::npos && url.substr(0, comma).ends_with(";base64");
}

std::string read_data_url(std::string_view url) {
  if (!is_data_url(url))
    throw BadPicture("a picture must be a data URL, as in data:image/png;base64,...; lowbit fetches no address");
  std::string_view digits = url.substr(url.find(',') + 1);
  digits = digits.substr(0, digits.find_last_not_of("=\r\n") + 1);
  std::string bytes;
  bytes.reserve(digits.size() / 4 * 3 + 2);
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : digits) {
    if (digit == '\n' || digit == '\r') continue;
    const int value = kBase64Values[static_cast<uint8_t>(digit)];
    if (value < 0) throw BadPicture("a picture's data is not base64");
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count >= 8) bytes.push_back(static_cast<char>(bits >> (count -= 8)));
  }
  return bytes;
}

std::string to_data_url(std::string_view bytes) {
  std::string url(kDataUrlStart);
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i) bits |= uint32_t{static_cast<uint8_t>(group[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) url += i <= group.size() ? kBase64Digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return url;
}

}  // namespace lowbit
