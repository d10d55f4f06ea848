#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace lowbit {

/// The start of the longest suffix of `text` that is a prefix of `marker`. A stream holds that suffix back.
inline size_t partial_match(std::string_view text, std::string_view marker) {
  size_t start = text.size() - std::min(text.size(), marker.size());
  while (!marker.starts_with(text.substr(start))) ++start;
  return start;
}

}  // namespace lowbit
