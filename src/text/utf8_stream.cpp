#include "text/utf8_stream.h"

#include <cstddef>
#include <cstdint>

namespace lowbit {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

/// The length of the character that starts with this byte, or 0 if none does.
size_t character_length(uint8_t lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

bool continues(std::string_view start, uint8_t byte) {
  if (byte < 0x80 || byte > 0xBF) return false;
  if (start.size() > 1) return true;
  // The second byte rules out overlong forms, surrogates, and values past U+10FFFF.
  switch (static_cast<uint8_t>(start[0])) {
    case 0xE0:
      return byte >= 0xA0;
    case 0xED:
      return byte < 0xA0;
    case 0xF0:
      return byte >= 0x90;
    case 0xF4:
      return byte < 0x90;
    default:
      return true;
  }
}

}  // namespace

std::string Utf8Stream::push(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!held_.empty() && !continues(held_, static_cast<uint8_t>(byte))) text += finish();
    held_ += byte;
    const size_t length = character_length(static_cast<uint8_t>(held_[0]));
    if (length == 0) {
      text += finish();
    } else if (held_.size() == length) {
      text += held_;
      held_.clear();
    }
  }
  return text;
}

std::string Utf8Stream::finish() {
  if (held_.empty()) return {};
  held_.clear();
  return std::string(kReplacement);
}

}  // namespace lowbit
