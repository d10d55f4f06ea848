// gcc 12.2 makes a std::filesystem::path from bytes by the C locale, and later releases take them as UTF-8.
// port.cmake has the linker put this function in the place of the one that does so, codecvt<wchar_t, char>::do_in.
#include <cwchar>
#include <locale>

#include "os/windows/win32.h"

namespace lowbit::os {

std::codecvt_base::result decode_utf8(const void* facet, std::mbstate_t& state, const char* from, const char* from_end,
                                      const char*& from_next, wchar_t* to, wchar_t* to_end,
                                      wchar_t*& to_next) asm("__wrap__ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_");

/// A path is converted whole, into room for a wide character for each byte.
std::codecvt_base::result decode_utf8(const void* /*facet*/, std::mbstate_t& /*state*/, const char* from,
                                      const char* from_end, const char*& from_next, wchar_t* to, wchar_t* to_end,
                                      wchar_t*& to_next) {
  from_next = from_end;
  to_next =
      to + MultiByteToWideChar(CP_UTF8, 0, from, static_cast<int>(from_end - from), to, static_cast<int>(to_end - to));
  return to_next > to || from == from_end ? std::codecvt_base::ok : std::codecvt_base::error;
}

}  // namespace lowbit::os
