#pragma once

#include <filesystem>
#include <optional>
#include <string>

/// In the hub's cache, the repository owner/name is spelled owner--name.
namespace lowbit {

inline std::string repository_with_slash(std::string dashed) {
  if (const size_t at = dashed.find("--"); at != std::string::npos) dashed.replace(at, 2, "/");
  return dashed;
}

/// "owner--name", if `path` is in a folder models--owner--name/snapshots.
inline std::optional<std::string> dashed_repository_of(std::filesystem::path path) {
  constexpr std::string_view kPrefix = "models--";
  for (; path.has_relative_path(); path = path.parent_path()) {
    const std::string parent = path.parent_path().filename().string();
    if (path.filename() == "snapshots" && parent.starts_with(kPrefix)) return parent.substr(kPrefix.size());
  }
  return std::nullopt;
}

}  // namespace lowbit
