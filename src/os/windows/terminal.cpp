#include "os/terminal.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "os/windows/win32.h"

namespace lowbit::os {
namespace {

HANDLE handle_of(Stream stream) {
  return GetStdHandle(stream == Stream::input    ? STD_INPUT_HANDLE
                      : stream == Stream::output ? STD_OUTPUT_HANDLE
                                                 : STD_ERROR_HANDLE);
}

/// The console edits the line, and keeps a history. Nothing on Ctrl-C.
std::optional<std::string> read_console_line() {
  std::wstring line;
  while (!line.ends_with(L'\n')) {
    std::array<wchar_t, 8192> units{};
    DWORD count = 0;
    if (ReadConsoleW(handle_of(Stream::input), units.data(), units.size(), &count, nullptr) == 0 || count == 0) {
      wait_for_interrupt_handler();
      return std::nullopt;
    }
    line.append(units.data(), count);
  }
  return to_utf8(line);
}

}  // namespace

bool is_terminal(Stream stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) != 0;
}

size_t terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(handle_of(Stream::output), &screen) == 0) return 0;
  return static_cast<size_t>(screen.srWindow.Right - screen.srWindow.Left) + 1;
}

std::error_code write(Stream stream, std::string_view bytes) {
  DWORD count = 0;
  if (is_terminal(stream)) {
    const std::wstring units = to_utf16(bytes);
    return error_of(WriteConsoleW(handle_of(stream), units.data(), static_cast<DWORD>(units.size()), &count, nullptr));
  }
  for (; !bytes.empty(); bytes.remove_prefix(count)) {
    const auto wanted = static_cast<DWORD>(std::min<size_t>(bytes.size(), INT32_MAX));
    if (WriteFile(handle_of(stream), bytes.data(), wanted, &count, nullptr) == 0) return last_error();
  }
  return {};
}

/// Windows has no documented way to ask this of a pipe.
bool has_room(Stream /*stream*/) {
  return true;
}

InputKind input_kind() {
  const DWORD type = GetFileType(handle_of(Stream::input));
  LARGE_INTEGER size{};
  if (type == FILE_TYPE_DISK && GetFileSizeEx(handle_of(Stream::input), &size) != 0) {
    return size.QuadPart > 0 ? InputKind::file : InputKind::empty_file;
  }
  return type == FILE_TYPE_PIPE ? InputKind::pipe : InputKind::other;
}

int read_input_byte() {
  if (!is_terminal(Stream::input)) {
    const int byte = std::getchar();
    return byte == EOF ? kInputEnded : byte;
  }
  static std::string line;
  static size_t taken = 0;
  if (taken == line.size()) {
    const std::optional<std::string> next = read_console_line();
    if (!next) return kInputInterrupted;
    // Ctrl-Z or Ctrl-D, and then Enter.
    if (next->starts_with('\x1a') || next->starts_with('\x04')) return kInputEnded;
    line = *next;
    taken = 0;
  }
  return static_cast<unsigned char>(line[taken++]);
}

/// The console is its own line editor.
void read_ctrl_c_as_a_key() {}

}  // namespace lowbit::os
