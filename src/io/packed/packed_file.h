#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "io/packed/blob_verifier.h"
#include "io/packed/manifest.h"

namespace lowbit {

/// A .lowbit file. Its header, manifest and offsets are checked on opening, and its blobs by `verifier`.
class PackedFile {
 public:
  /// Whether a file begins as a packed one does.
  static bool is_packed(std::span<const std::byte> file);

  PackedFile(MappedFile file, std::string origin);

  const Manifest& manifest() const { return manifest_; }
  const std::shared_ptr<const MappedFile>& mapping() const { return file_; }
  const std::shared_ptr<const BlobVerifier>& verifier() const { return verifier_; }

  std::span<const std::byte> bytes(size_t blob) const { return extents_[blob].first(manifest_.blobs[blob].size); }
  /// A blob's bytes, after verifying their checksum.
  std::span<const std::byte> checked_bytes(size_t blob) const;
  /// Where a blob starts in the file.
  size_t offset(size_t blob) const { return static_cast<size_t>(extents_[blob].data() - file_->bytes().data()); }

  /// The source's tensors in their running formats, in the manifest's order. Those in tiles have no `bytes`.
  std::vector<Tensor> tensors() const;
  std::vector<GgufHeader> gguf_headers() const;
  /// One of the source folder's files, such as "config.json". Null if it had none.
  const StoredFile* find_file(std::string_view file_name) const;
  std::optional<std::string> read_file(std::string_view file_name) const;

 private:
  void place_blobs(const GgufHeader& header);

  std::shared_ptr<const MappedFile> file_;
  std::string origin_;
  Manifest manifest_;
  /// Each blob with its padding.
  std::vector<std::span<const std::byte>> extents_;
  std::shared_ptr<const BlobVerifier> verifier_;
};

/// Where a header keeps its own checksum, and what that should be. `bytes` reaches to the start of the data.
struct HeaderChecksum {
  size_t offset;
  uint64_t value;
};
HeaderChecksum header_checksum(std::span<const std::byte> bytes, const GgufHeader& header);

}  // namespace lowbit
