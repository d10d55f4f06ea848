#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lowbit {

/// Splits at commas and trims spaces. An empty entry is an Error.
inline std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> pieces;
  for (size_t first = 0; first <= text.size();) {
    const size_t end = std::min(text.find(',', first), text.size());
    const std::string_view piece = text.substr(first, end - first);
    const size_t start = piece.find_first_not_of(' ');
    if (start == std::string_view::npos) fail("the list '{}' has an empty entry; put one comma between names", text);
    pieces.emplace_back(piece.substr(start, piece.find_last_not_of(' ') + 1 - start));
    first = end + 1;
  }
  return pieces;
}

}  // namespace lowbit
