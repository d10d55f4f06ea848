#include "io/text_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <utf8proc.h>

#include "base/error.h"

namespace lowbit {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void fail_to_decode(std::string_view origin, std::string_view encoding, std::string_view decoded,
                                 size_t offset, bool at_end) {
  fail("{} is {}not valid {} text (line {}, byte {}); save it as UTF-8", origin, at_end ? "truncated or " : "",
       encoding, std::count(decoded.begin(), decoded.end(), '\n') + 1, offset);
}

std::string from_utf8(std::string_view bytes, size_t start, std::string_view origin) {
  const auto* data = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
  for (size_t at = start; at < bytes.size();) {
    const auto left = static_cast<utf8proc_ssize_t>(bytes.size() - at);
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = data[at] < 0x80 ? 1 : utf8proc_iterate(data + at, left, &code);
    if (length < 0) fail_to_decode(origin, "UTF-8", bytes.substr(0, at), at, left < utf8proc_utf8class[data[at]]);
    at += static_cast<size_t>(length);
  }
  return std::string(bytes.substr(start));
}

/// `bytes` starts with its byte-order mark.
std::string from_utf16(std::string_view bytes, std::string_view origin) {
  const size_t high = bytes[0] == '\xFE' ? 0 : 1;
  const auto unit = [&](size_t at) {
    return static_cast<uint8_t>(bytes[at + high]) << 8 | static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = 2; at < bytes.size();) {
    const size_t left = bytes.size() - at;
    const bool is_pair = left >= 4 && (unit(at) & 0xFC00) == 0xD800 && (unit(at + 2) & 0xFC00) == 0xDC00;
    if (left < 2 || (!is_pair && !utf8proc_codepoint_valid(unit(at)))) {
      fail_to_decode(origin, "UTF-16", text, at, left < 4);
    }
    const int code = is_pair ? 0x10000 + ((unit(at) & 0x3FF) << 10 | (unit(at + 2) & 0x3FF)) : unit(at);
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(code, encoded.data()));
    at += is_pair ? 4 : 2;
  }
  return text;
}

/// Without its mark, UTF-16 of any alphabet is also valid UTF-8, in which every other byte is a control character.
/// A stray NUL in other text is only a character.
bool may_be_unmarked_utf16(std::string_view bytes) {
  if (bytes.find('\0') == std::string_view::npos) return false;
  const auto controls = static_cast<size_t>(std::ranges::count_if(bytes, [](uint8_t byte) { return byte < ' '; }));
  return controls * 5 >= bytes.size() * 2;
}

std::string to_utf8(std::string_view bytes, std::string_view origin) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    fail("{} is UTF-32 text; save it as UTF-8", origin);
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return from_utf16(bytes, origin);
  if (bytes.starts_with("\xEF\xBB\xBF")) return from_utf8(bytes, 3, origin);
  if (may_be_unmarked_utf16(bytes)) {
    fail("{} is full of NUL bytes: it is UTF-16 without a byte-order mark, or is not text; save it as UTF-8", origin);
  }
  return from_utf8(bytes, 0, origin);
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view origin) {
  std::string text = to_utf8(bytes, origin);
  size_t kept = std::min(text.find('\r'), text.size());
  for (size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at];
  }
  text.resize(kept);
  return text;
}

std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail("cannot open {}: {}", path.native(), std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) fail("cannot read {}: {}", path.native(), std::generic_category().message(errno));
    bytes.append(buffer.data(), count);
  }
  return bytes;
}

std::string read_text_file(const std::filesystem::path& path) {
  return decode_text(read_file(path), path.native());
}

}  // namespace lowbit
