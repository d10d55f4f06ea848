#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "base/reporter.h"

namespace lowbit {

/// Checks the mapped blobs of a packed file against their checksums, before use and whenever the file changes during
/// it. A mismatch is an Error. Thread-safe.
class BlobVerifier {
 public:
  struct Region {
    std::string name;
    std::span<const std::byte> bytes;
    uint64_t checksum;
  };

  BlobVerifier(std::shared_ptr<const MappedFile> file, std::vector<Region> blobs);

  /// Reads and checks one blob.
  void verify_blob(size_t index) const;
  /// Reads and checks every blob.
  void verify(Reporter& reporter) const;
  /// Like `verify`, but skipped if this process or an earlier one has verified the file since it last changed.
  void verify_if_changed(Reporter& reporter) const;

  /// Calls `read`, which sees only verified bytes if this returns. Where the file was touched meanwhile but still
  /// matches, as after a rename, `read` is called again.
  void guard(const std::function<void()>& read) const;

 private:
  /// The first blob that does not match, or null.
  const Region* find_mismatch(Reporter& reporter) const;
  /// The file's key in the list of verified files.
  uint64_t key(const os::FileStamp& stamp) const;
  /// The file's stamp, once its contents are known to match under that stamp.
  os::FileStamp stamp_in_use() const;

  std::shared_ptr<const MappedFile> file_;
  std::vector<Region> blobs_;
  mutable std::mutex mutex_;
  mutable std::optional<os::FileStamp> verified_stamp_;
};

}  // namespace lowbit
