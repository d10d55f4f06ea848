#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace lowbit {

/// Cores of about one speed.
struct CoreClass {
  int cores;
  std::vector<int> cpus;  ///< Logical CPU numbers. Empty on macOS, which has no thread affinity.

  friend bool operator==(const CoreClass&, const CoreClass&) = default;
};

/// Sorts logical CPUs into classes, fastest first, by what Linux says under `root`: "/", or a made-up tree in tests.
std::vector<CoreClass> classify_cores(const std::filesystem::path& root, std::span<const int> cpus);

/// The cores that the calling thread may run on.
std::vector<CoreClass> core_classes();

}  // namespace lowbit
