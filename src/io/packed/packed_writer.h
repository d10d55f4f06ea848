#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "io/packed/manifest.h"

namespace lowbit {

using ByteSink = std::function<void(std::span<const std::byte>)>;

/// Writes a packed file in one pass. Blobs are declared first, and each is asked for its bytes when its turn comes.
class PackedWriter {
 public:
  using Producer = std::function<void(const ByteSink&)>;

  /// Returns the blob's index. A large one starts on a page of 16 KB.
  size_t add(std::string name, size_t size, Producer produce);
  /// The bytes must last until `write`.
  size_t add(std::string name, std::span<const std::byte> bytes);

  /// Fills in the manifest's blobs. Producers may still set its checksums. Returns the size of the file.
  size_t write(const std::filesystem::path& path, Manifest& manifest) const;

  /// What `write` would return.
  size_t file_size(Manifest manifest) const;

 private:
  struct Entry {
    std::string name;
    size_t size;
    Producer produce;
  };

  std::vector<size_t> padded_sizes(size_t data_offset) const;
  std::string header(const Manifest& manifest, const std::vector<size_t>& sizes) const;

  std::vector<Entry> entries_;
};

}  // namespace lowbit
