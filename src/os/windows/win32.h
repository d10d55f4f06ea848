#pragma once

#include <string>
#include <string_view>
#include <system_error>

#include <windows.h>
// These need the one above.
#include <psapi.h>
#include <shellapi.h>

// The whole engine converts between std::filesystem::path and std::string freely.
#if !defined(__GLIBCXX__)
#error "On Windows, only libstdc++ takes a path's narrow form to be UTF-8"
#endif

namespace lowbit::os {

/// GetLastError(), as a std::errc where one fits, so that messages and comparisons are those of other systems.
std::error_code last_error();

/// For a call that returns 0 if it fails.
inline std::error_code error_of(BOOL result) {
  return result != 0 ? std::error_code() : last_error();
}

/// Only the low 32 bits of a HANDLE are significant, and they are sign-extended.
inline HANDLE handle_of(int descriptor) {
  return LongToHandle(descriptor);
}

std::string to_utf8(std::wstring_view text);
std::wstring to_utf16(std::string_view text);

/// Returns once the handler of a Ctrl-C has run, which it does on a thread of its own.
void wait_for_interrupt_handler();

}  // namespace lowbit::os
