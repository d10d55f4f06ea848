#pragma once

#include <filesystem>
#include <system_error>

namespace lowbit {

/// Whether two paths lead to one file, through any links. False if either is absent.
inline bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

}  // namespace lowbit
