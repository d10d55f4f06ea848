#pragma once

#include <string_view>

namespace lowbit {

/// An Error if the bytes are what a failed download leaves: a Git LFS pointer or a web page.
void refuse_placeholder(std::string_view bytes, std::string_view origin);

/// Refuses a file that lacks GGUF's signature, saying what it is if that can be told.
[[noreturn]] void refuse_foreign_model(std::string_view bytes, std::string_view origin);

}  // namespace lowbit
