#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lowbit::os {

/// The folders of this process's control groups and their ancestors that may hold the files of a controller, such as
/// "memory", in version 1 or 2. Some may not exist. `root` is "/", or a made-up tree in tests.
std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root, const std::string& controller);

/// The tightest quota of this process's control group and its ancestors, in CPUs.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace lowbit::os
