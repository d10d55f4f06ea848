#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "io/json.h"
#include "text/tokenizer.h"

// Estimates of the peak memory of each stage of reading a request, for the MemoryLease that is taken before it.
namespace lowbit {

/// The bytes for parse_json and its result. The text need not be valid.
size_t bytes_to_parse(std::string_view text);
/// The bytes for a copy of this value, with a Field or a template value for each of its parts.
size_t bytes_to_copy(const Json& value);
/// The bytes for tokenizing a text of this size in the worst case, which is one unbroken word.
size_t bytes_to_tokenize(size_t text_bytes);
/// The bytes for rendering this value with a chat template, and tokenizing the result.
size_t bytes_to_render(const Json& value);
/// The bytes of these tokens' text.
size_t bytes_of_pieces(std::span<const Token> tokens, const Tokenizer& tokenizer);

}  // namespace lowbit
