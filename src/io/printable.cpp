#include "io/printable.h"

#include <fmt/format.h>

namespace lowbit {

std::string printable(std::string_view text) {
  constexpr size_t kMaxBytes = 120;
  std::string result;
  for (const char c : text.substr(0, kMaxBytes)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte >= ' ' && byte <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  if (text.size() > kMaxBytes) result += "...";
  return result;
}

std::optional<ControlCharacter> leading_control(std::string_view text) {
  const auto byte = [&](size_t at) -> uint32_t { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0; };
  const auto continues = [&](size_t at) { return (byte(at) & 0xC0) == 0x80; };
  if (text.empty()) return std::nullopt;
  if (byte(0) < 0x20 || byte(0) == 0x7F) return ControlCharacter{byte(0), 1};
  if (byte(0) == 0xC2 && continues(1) && byte(1) < 0xA0) return ControlCharacter{byte(1), 2};
  if (byte(0) != 0xE2 || !continues(1) || !continues(2)) return std::nullopt;
  const uint32_t code = 0x2000 | (byte(1) & 0x3F) << 6 | (byte(2) & 0x3F);
  if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)) return ControlCharacter{code, 3};
  return std::nullopt;
}

}  // namespace lowbit
