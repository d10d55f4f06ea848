#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lowbit {

/// Text as people save it, as valid UTF-8: a byte-order mark is dropped (and honoured, for UTF-16), and CRLF becomes
/// LF. Bytes that cannot be decoded are an Error that names `origin` and the place; so is UTF-16 without its mark.
std::string decode_text(std::string_view bytes, std::string_view origin);

/// The bytes of a file, or a pipe, as they are.
std::string read_file(const std::filesystem::path& path);

/// Reads a file, or a pipe, through decode_text.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace lowbit
