#include "io/printable.h"

#include <fmt/core.h>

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

}  // namespace lowbit
