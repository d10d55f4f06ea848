#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "base/reporter.h"
#include "io/hub/cache.h"
#include "io/hub/client.h"
#include "io/hub/open_file.h"

namespace lowbit::hub {

/// Brings the files of one commit into its snapshot: as links to blobs, or, where links cannot be made, as the files
/// themselves. A file appears whole or not at all, and other writers, `huggingface_hub` among them, may work meanwhile.
struct SnapshotWriter {
  const Settings& settings;
  const Cache& cache;
  Client& client;
  Reporter& reporter;
  /// The branch, tag or commit that was asked for, and what it stands for.
  const std::string& revision;
  const Listing& listing;
  /// Whether a file that differs from the hub's is left as it is. In a snapshot that loads, it is the user's edit.
  bool keeps_edits = false;

  /// Whether the snapshot has the file, or can have it without a download.
  bool has_bytes_of(const RemoteFile& file) const;
  /// An Error unless the disk has room for the missing bytes of these files.
  void require_space(std::span<const RemoteFile> files) const;
  void fetch(const RemoteFile& file) const;
  /// Removes the partial downloads that nothing will resume: those of files that this revision has since changed or
  /// dropped, or that another program has finished.
  void discard_dead_downloads() const;

 private:
  std::filesystem::path place_of(const RemoteFile& file) const { return cache.snapshot(listing.commit) / file.path; }
  bool is_in_place(const RemoteFile& file) const;
  void wait_for(const OpenFile& lock, const RemoteFile& file) const;
  void make_blob(const RemoteFile& file) const;
  void put_in_place(const RemoteFile& file) const;
  bool is_dead(const std::string& hash, const OpenFile& lock) const;
};

}  // namespace lowbit::hub
