#pragma once

#include <optional>
#include <span>
#include <vector>

namespace lowbit::os {

/// Cores of about one speed.
struct CoreClass {
  int cores;
  std::vector<int> cpus;  ///< Logical CPU numbers. Empty where threads cannot be pinned.

  friend bool operator==(const CoreClass&, const CoreClass&) = default;
};

/// The cores that the calling thread may run on, fastest first.
std::vector<CoreClass> core_classes();

/// How many CPUs' worth of time this process may use, if a container limits that.
std::optional<double> cpu_quota();

/// The logical CPUs that the calling thread may run on, in ascending order. Empty where threads cannot be pinned.
std::vector<int> allowed_cpus();

/// Pins the calling thread. False if the system refuses.
bool set_allowed_cpus(std::span<const int> cpus);

}  // namespace lowbit::os
