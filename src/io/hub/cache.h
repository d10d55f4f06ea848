#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/hub/listing.h"

namespace lowbit::hub {

/// One repository's folder in the cache of `huggingface_hub`; docs/reference/hub.md has the layout. Disk errors throw
/// std::filesystem::filesystem_error.
class Cache {
 public:
  Cache(const std::filesystem::path& root, const std::string& repository);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path partial(const std::string& hash) const { return blob(hash + kPartialEnding); }
  std::filesystem::path lock(const std::string& hash) const { return locks_ / (hash + ".lock"); }

  /// The commit of a branch or tag when it was last fetched, or of a commit itself. Nothing if it has no snapshot.
  std::optional<std::string> commit_of(const std::string& revision) const;
  /// `commit_of(revision)`, and then for the main branch the commits that no ref names, newest first.
  std::vector<std::string> commits_of(const std::string& revision) const;
  /// The commits that have snapshots, newest first.
  std::vector<std::string> all_commits() const;

  Files files_present(const std::string& commit) const;
  /// All the files that the repository has at this commit, if they were ever recorded.
  std::optional<Files> files_listed(const std::string& commit) const;
  /// Whether `huggingface_hub` asked for this file and was told that there is none.
  bool is_known_absent(const std::string& commit, const std::string& path) const;
  /// Empty if the file is not there.
  std::string read(const std::string& commit, const std::string& path) const;

  /// The blobs that have a download to resume.
  std::vector<std::string> partial_hashes() const;
  /// Whether a link in any snapshot leads to this blob.
  bool is_linked(const std::string& hash) const;
  /// The newest file of this path and size that a snapshot holds itself, and not as a link.
  std::optional<std::filesystem::path> find_unlinked(const std::string& path, uint64_t size) const;

  void record(const Listing& listing, const std::string& revision) const;

 private:
  static constexpr const char* kPartialEnding = ".incomplete";

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace lowbit::hub
