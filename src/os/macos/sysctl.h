#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <sys/sysctl.h>

namespace lowbit::os {

/// The value of a sysctl of 32 or 64 bits, or 0 if it does not exist.
inline uint64_t sysctl_number(const std::string& name) {
  uint64_t number = 0;
  size_t size = sizeof number;
  return sysctlbyname(name.c_str(), &number, &size, nullptr, 0) == 0 ? number : 0;
}

}  // namespace lowbit::os
