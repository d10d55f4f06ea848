#pragma once

#include <filesystem>
#include <optional>
#include <span>

/// How much CPU Linux lets this process use. `root` is "/", or a made-up tree in tests.
namespace lowbit {

/// The tightest quota of this process's control group and its ancestors, in CPUs.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root);

/// The number of physical cores that these logical CPUs belong to. SMT siblings share a core's multipliers.
int count_cores(const std::filesystem::path& root, std::span<const int> cpus);

}  // namespace lowbit
