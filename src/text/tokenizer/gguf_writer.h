#pragma once

#include <cstddef>
#include <optional>

#include "io/gguf_writer.h"
#include "text/tokenizer/description.h"

namespace lowbit {

/// The token that tokenizer.ggml.seperator_token_id must name, if the framing of texts depends on that key.
std::optional<Token> gguf_separator(const TokenizerDescription& description);

/// The inverse of read_gguf_tokenizer, but for the ids of special tokens. GGUF has one token for each of the embedding
/// table's `rows`. A tokenizer that it has no name for is an Error that says so.
void write_gguf_tokenizer(const TokenizerDescription& description, size_t rows, GgufWriter& gguf);

}  // namespace lowbit
