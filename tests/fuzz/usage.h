#pragma once

#include <filesystem>
#include <string_view>

#include "io/checkpoint.h"
#include "text/tokenizer.h"

// What the product does with a model once its files have been read.
namespace lowbit::fuzz {

/// Encodes a text, and checks the ids and their pieces.
void use_tokenizer(const Tokenizer& tokenizer, std::string_view text);

/// Reads the tokenizer, the template and the defaults, and applies them.
void use_text(const Checkpoint& checkpoint);

/// Loads the weights and computes a few tokens. Now and then it also packs or unpacks them.
void use_weights(const Checkpoint& checkpoint, std::string_view input);

/// Embeds a text, or scores a pair.
void use_embedder(const Checkpoint& checkpoint);

/// Computes a few tokens of a small Llama with this adapter.
void use_adapter(const std::filesystem::path& path);

}  // namespace lowbit::fuzz
