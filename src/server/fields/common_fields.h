#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/generate.h"
#include "server/fields/field.h"

namespace lowbit {

// Fields that several protocols spell alike.

inline constexpr int64_t kMaxTopLogprobs = 20;

/// The request's part of ReplySpec::cache_scope. The API key's part is added later.
std::optional<std::string> read_cache_scope(const Field& body);

/// ReplySpec::alternatives, from "top_logprobs" and a "logprobs" that is true or false.
std::optional<size_t> read_top_logprobs(const Field& body);

/// Reads the sampling and stop options over `defaults`. A "max_tokens" of 0 is refused unless `least_tokens` is 0.
GenerationOptions read_generation(const Field& body, GenerationOptions defaults, size_t vocabulary,
                                  int64_t least_tokens);

/// From one string, or an array of them.
void add_stop_strings(const Field& stop, std::vector<std::string>& strings);

/// A string, or an array of parts whose "type" is one of `types`. Their texts are joined by line breaks, since many
/// templates would print a list as its Python repr.
std::string read_text_parts(const Field& content, std::initializer_list<std::string_view> types);

}  // namespace lowbit
