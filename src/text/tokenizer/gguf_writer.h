#pragma once

#include <cstddef>

#include "io/gguf_writer.h"
#include "text/tokenizer/description.h"

namespace lowbit {

/// The inverse of read_gguf_tokenizer, but for the ids of special tokens. GGUF has one token for each of the embedding
/// table's `rows`. A tokenizer that it has no name for is an Error that says so.
void write_gguf_tokenizer(const TokenizerDescription& description, size_t rows, GgufWriter& gguf);

}  // namespace lowbit
