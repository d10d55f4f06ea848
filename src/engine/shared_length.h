#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "base/token.h"

namespace lowbit {

/// How many tokens two texts start with in common.
inline size_t shared_length(std::span<const Token> first, std::span<const Token> second) {
  return static_cast<size_t>(std::ranges::mismatch(first, second).in1 - first.begin());
}

}  // namespace lowbit
