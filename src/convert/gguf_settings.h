#pragma once

#include "io/checkpoint.h"
#include "io/gguf_writer.h"

namespace lowbit {

/// Copies a GGUF source's metadata, except the keys for splitting, alignment and file type.
void copy_gguf_settings(const Checkpoint& checkpoint, GgufWriter& gguf);

/// A folder's tokenizer, special tokens, sampling and chat templates, as GGUF's keys. `write_gguf_config` has the rest.
void add_gguf_text_settings(const Checkpoint& checkpoint, size_t vocabulary, GgufWriter& gguf);

}  // namespace lowbit
