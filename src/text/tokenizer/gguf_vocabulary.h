#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "text/tokenizer/description.h"

// What the reader and the writer of GGUF vocabularies share.
namespace lowbit {

/// The values of tokenizer.ggml.token_type.
enum TokenType : int64_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

/// The value of tokenizer.ggml.pre that stands for a byte-level tokenizer's steps.
std::optional<std::string_view> find_gguf_preset(const TokenizerDescription& description);

}  // namespace lowbit
