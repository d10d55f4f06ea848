#include "io/text_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <system_error>
#include <utility>
#include <vector>

#include <utf8.h>

#include "base/error.h"

namespace lowbit {
namespace {

using namespace std::string_view_literals;

struct TextEncoding {
  std::string_view mark;
  std::string_view name;
  size_t unit_bytes;
  bool is_big_endian;
};

/// The first whose byte-order mark starts the text applies.
constexpr TextEncoding kTextEncodings[] = {
    {"\xFF\xFE\0\0"sv, "UTF-32", 4, false}, {"\0\0\xFE\xFF"sv, "UTF-32", 4, true}, {"\xFF\xFE", "UTF-16", 2, false},
    {"\xFE\xFF", "UTF-16", 2, true},        {"\xEF\xBB\xBF", "UTF-8", 1, false},   {"", "UTF-8", 1, false}};

std::u32string code_units(std::string_view bytes, const TextEncoding& encoding) {
  std::u32string units(bytes.size() / encoding.unit_bytes, 0);
  for (size_t at = 0; at < units.size() * encoding.unit_bytes; ++at) {
    const size_t place = (encoding.is_big_endian ? ~at : at) % encoding.unit_bytes;
    units[at / encoding.unit_bytes] |= char32_t{static_cast<uint8_t>(bytes[at])} << 8 * place;
  }
  return units;
}

/// Appends to `text` all that comes before the first fault. False if there is one.
bool convert_to_utf8(std::string_view bytes, const TextEncoding& encoding, std::string& text) {
  if (encoding.unit_bytes == 1) {
    text.assign(bytes.begin(), utf8::find_invalid(bytes.begin(), bytes.end()));
    return text.size() == bytes.size();
  }
  const std::u32string units = code_units(bytes, encoding);
  try {
    if (encoding.unit_bytes == 2) utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    if (encoding.unit_bytes == 4) utf8::utf32to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    return false;
  }
  return bytes.size() % encoding.unit_bytes == 0;
}

void unify_line_ends(std::string& text) {
  size_t kept = std::min(text.find('\r'), text.size());
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

const TextEncoding& encoding_of(std::string_view bytes) {
  return *std::ranges::find_if(kTextEncodings,
                               [&](const TextEncoding& known) { return bytes.starts_with(known.mark); });
}

/// The bytes up to the last line end that is sure to be whole. A final CR may be half of a CR LF.
size_t whole_lines(std::string_view bytes, const TextEncoding& encoding) {
  const std::u32string units = code_units(bytes, encoding);
  const size_t last =
      std::u32string_view(units).substr(0, units.size() - (units.ends_with('\r') ? 1 : 0)).find_last_of(U"\r\n");
  return last == std::u32string::npos ? 0 : (last + 1) * encoding.unit_bytes;
}

/// `bytes` has no byte-order mark, and follows so many lines.
std::string decode_part(std::string_view bytes, const TextEncoding& encoding, std::string_view origin,
                        size_t earlier_lines) {
  std::string text;
  const bool is_valid = convert_to_utf8(bytes, encoding, text);
  unify_line_ends(text);
  if (!is_valid) {
    const std::string_view line = std::string_view(text).substr(text.rfind('\n') + 1);
    fail("{} is truncated or not valid {} text (line {}, column {}); save it as UTF-8", origin, encoding.name,
         earlier_lines + std::ranges::count(text, '\n') + 1, utf8::distance(line.begin(), line.end()) + 1);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view origin) {
  const TextEncoding& encoding = encoding_of(bytes);
  return decode_part(bytes.substr(encoding.mark.size()), encoding, origin, 0);
}

void read_lines(std::istream& stream, std::string_view origin, const TakeLines& take) {
  constexpr size_t kPieceBytes = 65536;
  constexpr size_t kMostLines = 1024;
  const TextEncoding* encoding = nullptr;
  std::string bytes;
  uint64_t bytes_read = 0;
  size_t lines_read = 0;
  size_t held_blank_lines = 0;
  while (stream) {
    // A long line doubles the next piece, so that it is searched only a few times.
    const size_t held = bytes.size();
    bytes.resize(held + std::max(held, kPieceBytes));
    stream.read(&bytes[held], static_cast<std::streamsize>(bytes.size() - held));
    if (stream.bad()) fail("cannot read {}: {}", origin, std::generic_category().message(errno));
    bytes.resize(held + stream.gcount());
    bytes_read += stream.gcount();
    if (encoding == nullptr) bytes.erase(0, (encoding = &encoding_of(bytes))->mark.size());

    const size_t size = stream ? whole_lines(bytes, *encoding) : bytes.size();
    const std::string text = decode_part(std::string_view(bytes).substr(0, size), *encoding, origin, lines_read);
    bytes.erase(0, size);
    std::vector<std::string_view> lines;
    for (size_t start = 0; start < text.size(); ++lines_read) {
      const std::string_view line = std::string_view(text).substr(start, text.find('\n', start) - start);
      start += line.size() + 1;
      if (line.find_first_not_of(" \t") == std::string_view::npos) {
        ++held_blank_lines;
        continue;
      }
      for (size_t left = std::exchange(held_blank_lines, 0) + 1; left > 0; --left) {
        lines.push_back(left == 1 ? line : "");
        if (lines.size() == kMostLines) take(std::exchange(lines, {}), bytes_read);
      }
    }
    if (!lines.empty()) take(lines, bytes_read);
  }
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot open {}: {}", path.string(), std::generic_category().message(errno));
  // libc++ reads a folder as an empty file.
  if (std::filesystem::is_directory(path)) fail("cannot read {}: Is a directory", path.string());
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (file.read(buffer.data(), buffer.size()).gcount() > 0) bytes.append(buffer.data(), file.gcount());
  if (file.bad()) fail("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path) {
  return decode_text(read_file(path), path.string());
}

}  // namespace lowbit
