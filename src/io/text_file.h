#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lowbit {

/// Converts text to valid UTF-8 with LF line ends. The input is UTF-8 unless a byte-order mark, which is dropped, says
/// UTF-16 or UTF-32. Bytes that cannot be decoded are an Error that names `origin` and the place.
std::string decode_text(std::string_view bytes, std::string_view origin);

/// The bytes of a file, or a pipe, as they are.
std::string read_file(const std::filesystem::path& path);

/// Reads a file, or a pipe, through decode_text.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace lowbit
