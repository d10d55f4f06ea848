#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lowbit {

/// Sanitizes an untrusted string for a message: short, on one line, and without terminal control characters.
std::string printable(std::string_view text);

struct ControlCharacter {
  uint32_t code;
  size_t bytes;
};

/// The first character of UTF-8 text, if it would move the cursor, command a terminal or reorder what is shown: the C0
/// and C1 controls, DEL, the line and paragraph separators, and the bidirectional embeddings, overrides and isolates.
std::optional<ControlCharacter> leading_control(std::string_view text);

}  // namespace lowbit
