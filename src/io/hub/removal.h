#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace lowbit::hub {

/// What to delete from one repository's folder in the cache. Links are deleted themselves, and never followed out of
/// it.
struct Removal {
  /// For the GGUF models that have these tags or paths. It is the whole folder if one of them is empty, or if no
  /// weights would be left. An Error if there is no such download, or if another process is still downloading to the
  /// repository.
  static Removal plan(const std::string& repository, const std::vector<std::string>& selectors);

  void carry_out() const;
  /// Whether this file or folder is among those that go, or inside one of them.
  bool removes(const std::filesystem::path& path) const;

  std::set<std::filesystem::path> paths;
  std::vector<std::string> gguf_selectors;  ///< The tag or file of each GGUF model that goes.
  uint64_t bytes = 0;                       ///< What the disk gains.
};

uint64_t repository_bytes(const std::string& repository);
/// The bytes of the downloads that were interrupted or are under way.
uint64_t unfinished_bytes(const std::string& repository);

}  // namespace lowbit::hub
