#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "os/cores.h"

namespace lowbit::os {

/// Sorts logical CPUs into classes, fastest first, by what Linux says under `root`: "/", or a made-up tree in tests.
std::vector<CoreClass> classify_cores(const std::filesystem::path& root, std::span<const int> cpus);

/// The number of physical cores that these logical CPUs belong to. SMT siblings share a core's multipliers.
int count_cores(const std::filesystem::path& root, std::span<const int> cpus);

}  // namespace lowbit::os
