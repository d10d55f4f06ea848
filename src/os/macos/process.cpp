#include "os/process.h"

#include <cstdint>
#include <filesystem>

#include <mach-o/dyld.h>

namespace lowbit::os {

std::filesystem::path program_path() {
  char path[4096];
  uint32_t size = sizeof path;
  return _NSGetExecutablePath(path, &size) == 0 ? path : "";
}

}  // namespace lowbit::os
