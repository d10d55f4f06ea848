#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Reading Linux's sysfs files. Any of them may be missing or forbidden, or fail when it is read.
namespace lowbit::os::sysfs {

/// The entries of a folder, sorted by name.
std::vector<std::filesystem::path> entries(const std::filesystem::path& folder);

/// A file's contents, trimmed and in lower case. Empty if it cannot be read.
std::string text(const std::filesystem::path& file);

std::optional<double> integer(const std::filesystem::path& file);

/// The folders of the system's batteries, without those of peripherals.
std::vector<std::filesystem::path> batteries(const std::filesystem::path& root);

}  // namespace lowbit::os::sysfs
