#include "os/process.h"

#include <filesystem>

namespace lowbit::os {

std::filesystem::path program_path() {
  return "/proc/self/exe";
}

}  // namespace lowbit::os
