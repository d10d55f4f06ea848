#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace lowbit {

/// Where the longest ending of `text` begins that `marker` starts with. A stream holds that much back.
inline size_t partial_match(std::string_view text, std::string_view marker) {
  size_t start = text.size() - std::min(text.size(), marker.size());
  while (!marker.starts_with(text.substr(start))) ++start;
  return start;
}

}  // namespace lowbit
