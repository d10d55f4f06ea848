#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <istream>
#include <span>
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

/// Gets some lines without their ends, and how many bytes of the file have been read.
using TakeLines = std::function<void(std::span<const std::string_view> lines, uint64_t bytes_read)>;

/// Reads a stream as decode_text would, a piece at a time. A line of only spaces and tabs becomes empty, and empty
/// lines at the end are dropped.
void read_lines(std::istream& stream, std::string_view origin, const TakeLines& take);

}  // namespace lowbit
