#pragma once

#include <cerrno>
#include <system_error>

namespace lowbit::os {

inline std::error_code last_error() {
  return {errno, std::generic_category()};
}

/// For a call that returns a negative number, and sets errno, if it fails.
inline std::error_code error_of(long result) {
  return result < 0 ? last_error() : std::error_code();
}

}  // namespace lowbit::os
