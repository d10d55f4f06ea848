#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "model/pictures/picture_tokens.h"

namespace lowbit {

/// How many tokens two texts start with in common. A run of picture rows counts only if it has its whole hash and ends
/// within what they share, since a few of its ids may be equal by chance or by design.
inline size_t shared_length(std::span<const Token> first, std::span<const Token> second) {
  const auto shared = std::ranges::mismatch(first, second).in1;
  auto run = std::find_if(first.begin(), shared, is_picture_row);
  while (run != shared) {
    const auto end = std::find_if_not(run, shared, is_picture_row);
    if (end == shared || static_cast<size_t>(end - run) < kRowsOfWholeHash) break;
    run = std::find_if(end, shared, is_picture_row);
  }
  return static_cast<size_t>(run - first.begin());
}

}  // namespace lowbit
