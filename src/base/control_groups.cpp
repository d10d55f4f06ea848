#include "base/control_groups.h"

#include <fstream>

namespace lowbit {

std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root, const std::string& controller) {
  std::vector<std::filesystem::path> groups;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Lines read "ID:CONTROLLERS:PATH"; version 2 has no controllers.
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    const std::filesystem::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    // A container often sees its own group at the mount point, whatever the path says.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      groups.push_back(mount / group);
      if (group.empty()) break;
    }
  }
  return groups;
}

}  // namespace lowbit
