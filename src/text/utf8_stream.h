#pragma once

#include <string>
#include <string_view>

namespace lowbit {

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
