#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/hub/listing.h"

namespace lowbit::hub {

/// One repository's folder in the cache of `huggingface_hub`; docs/hub.md has the layout.
/// Trouble with the disk is a std::filesystem::filesystem_error.
class Cache {
 public:
  Cache(const std::filesystem::path& root, const std::string& repository);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path lock(const std::string& hash) const { return locks_ / (hash + ".lock"); }

  /// Where the main branch was when it was last fetched.
  std::optional<std::string> main_commit() const;
  /// That one first, then the others from newest to oldest.
  std::vector<std::string> commits() const;

  Files files_present(const std::string& commit) const;
  /// All that the repository has at this commit, if that was ever recorded.
  std::optional<Files> files_listed(const std::string& commit) const;
  /// Whether `huggingface_hub` asked for this file and was told that there is none.
  bool is_known_absent(const std::string& commit, const std::string& path) const;
  /// Empty if the file is not there.
  std::string read(const std::string& commit, const std::string& path) const;

  void link(const std::string& commit, const std::string& path, const std::string& hash) const;
  void record_as_main(const Listing& listing) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace lowbit::hub
