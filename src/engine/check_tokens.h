#pragma once

#include <cstddef>
#include <span>

#include "base/error.h"
#include "base/token.h"

namespace lowbit {

/// An Error for the first id that is negative or too large.
inline void check_tokens(std::span<const Token> tokens, size_t vocabulary) {
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary) {
      fail("token {} is outside the model's vocabulary of {}", token, vocabulary);
    }
  }
}

}  // namespace lowbit
