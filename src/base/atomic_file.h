#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/partial_output.h"

namespace lowbit {

/// An output file that appears whole or not at all. It is written under a temporary name beside the target, which
/// is untouched until `commit`. A read-only target is refused.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Seeks to the start of the file, so that the next write overwrites it.
  void rewind();

  /// Flushes to the disk and renames. Nothing may be written afterwards.
  void commit();

 private:
  void flush();
  void require(std::error_code error);

  std::filesystem::path target_;
  PartialOutput partial_;
  std::vector<std::byte> buffer_;
  std::error_code failure_;  ///< The first, after which the file can never be committed.
};

}  // namespace lowbit
