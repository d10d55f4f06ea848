#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <system_error>

#include "base/mapped_file.h"

namespace lowbit {

/// A file on some folder's disk that has no name, so that not even a kill leaves it behind.
class ScratchFile {
 public:
  /// Errors say "cannot `task` in `folder`", then the cause, and then the `advice`.
  explicit ScratchFile(std::filesystem::path folder, const char* task = "write", const char* advice = "");

  void write(std::span<const std::byte> bytes);
  size_t size() const { return size_; }
  /// All that has been written.
  MappedFile map();
  /// Or else, once all has been written, reading it in turn from the start.
  void rewind();
  void read(std::span<std::byte> bytes);

 private:
  void require(std::error_code error) const;

  std::filesystem::path folder_;
  const char* task_;
  const char* advice_;
  os::File file_;
  size_t size_ = 0;
};

}  // namespace lowbit
