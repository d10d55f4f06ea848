#pragma once

#include <cstddef>
#include <span>

#include "base/error.h"
#include "base/token.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {

/// An Error for the first id that is negative or too large.
inline void check_tokens(std::span<const Token> tokens, size_t vocabulary) {
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary) {
      fail("token {} is outside the model's vocabulary of {}", token, vocabulary);
    }
  }
}

/// The same for a prompt, whose negative ids are rows of its pictures if it has any.
inline void check_prompt_tokens(std::span<const Token> tokens, bool has_pictures, size_t vocabulary) {
  for (const Token& token : tokens) {
    if (!has_pictures || !is_picture_row(token)) check_tokens({&token, 1}, vocabulary);
  }
}

/// The same for an id that a tokenizer gave, which is then the one to blame.
inline void check_tokenizer_fits(Token token, size_t vocabulary) {
  if (static_cast<size_t>(token) < vocabulary) return;
  fail("token {} is outside the model's vocabulary of {}; the tokenizer does not belong to these weights", token,
       vocabulary);
}

}  // namespace lowbit
