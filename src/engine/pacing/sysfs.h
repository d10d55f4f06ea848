#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Linux's files of one value each. Any of them may be missing, forbidden, or fail when it is read.
namespace lowbit::sysfs {

/// In order of name.
std::vector<std::filesystem::path> entries(const std::filesystem::path& folder);

/// In lower case, without the space around it. Empty if it cannot be read.
std::string text(const std::filesystem::path& file);

std::optional<double> integer(const std::filesystem::path& file);

/// The folders of the batteries that power the device, not its mouse.
std::vector<std::filesystem::path> batteries(const std::filesystem::path& root);

}  // namespace lowbit::sysfs
