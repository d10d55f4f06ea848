#pragma once

#include <string>
#include <string_view>

#include <fmt/format.h>

#include "text/utf8_stream.h"

namespace lowbit {

/// A token's text in logprobs. One that is not valid UTF-8 is written as OpenAI does: bytes:\xe2\x80
inline std::string token_spelling(std::string_view piece) {
  std::string text = Utf8Stream().push(piece);
  if (text == piece) return text;
  text = "bytes:";
  for (const char byte : piece) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace lowbit
