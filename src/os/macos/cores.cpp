#include "os/cores.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "os/macos/sysctl.h"

namespace lowbit::os {

/// Level 0 has the performance cores. Threads cannot be pinned, but the scheduler fills those cores first.
std::vector<CoreClass> core_classes() {
  const auto cores_of = [](const std::string& prefix) {
    return CoreClass{static_cast<int>(sysctl_number(prefix + ".physicalcpu")), {}};
  };
  std::vector<CoreClass> levels;
  for (uint64_t level = 0; level < sysctl_number("hw.nperflevels"); ++level) {
    levels.push_back(cores_of("hw.perflevel" + std::to_string(level)));
  }
  if (levels.empty()) levels.push_back(cores_of("hw"));
  return levels;
}

std::optional<double> cpu_quota() {
  return std::nullopt;
}

std::vector<int> allowed_cpus() {
  return {};
}

bool set_allowed_cpus(std::span<const int> /*cpus*/) {
  return false;
}

}  // namespace lowbit::os
