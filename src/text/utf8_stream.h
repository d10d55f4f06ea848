#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace lowbit {

/// The code points of valid UTF-8.
inline size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

/// Turns bytes that arrive in pieces into valid UTF-8, never splitting a character.
/// Invalid bytes become U+FFFD, as with Python's errors="replace", wherever the pieces were cut.
class Utf8Stream {
 public:
  /// The text that these bytes complete. The start of a character is held back.
  std::string push(std::string_view bytes);
  /// U+FFFD if a character was left incomplete. The stream can then be used again.
  std::string finish();

  bool is_inside_character() const { return !held_.empty(); }

 private:
  std::string held_;
};

}  // namespace lowbit
