#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <system_error>
#include <utility>

#include "os/file_stamp.h"

namespace lowbit::os {

/// An open file. Child processes do not inherit it, and it may be renamed or removed while it is open.
class File {
 public:
  /// The functions that open a file set `error`, and return a closed File, if they fail.
  File() = default;
  /// It does not wait for the writer of a named pipe.
  static File open_to_read(const std::filesystem::path& path, std::error_code& error);
  /// For `read` and `append`. It creates the file if need be, and refuses a symbolic link.
  static File open_to_append(const std::filesystem::path& path, std::error_code& error);
  /// A file for reading and writing that vanishes when it is closed, even by a kill.
  static File create_unnamed(const std::filesystem::path& folder, std::error_code& error);
  /// Creates a file, open for writing, or a folder. Until it is closed, `is_abandoned` is false for it in any process.
  static File create_held(const std::filesystem::path& path, bool is_folder, std::error_code& error);
  /// Another reference to the caller's open file. A descriptor is a HANDLE on Windows.
  static File duplicate(int descriptor, std::error_code& error);

  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, kClosed)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int descriptor() const { return descriptor_; }
  bool is_regular() const;
  FileStamp stamp(std::error_code& error) const;

  /// Returns the number of bytes read, which is less than was asked for only at the end of the file.
  size_t read(std::span<std::byte> bytes, std::error_code& error) const;
  [[nodiscard]] std::error_code write(std::span<const std::byte> bytes) const;
  [[nodiscard]] std::error_code append(std::span<const std::byte> bytes) const;
  [[nodiscard]] std::error_code rewind() const;
  [[nodiscard]] std::error_code clear() const;
  /// Returns once the drive has what was written. On macOS, that may be in the drive's own cache.
  [[nodiscard]] std::error_code sync() const;
  /// False if another holds the lock, which is the one that Python's filelock takes. Closing the file releases it.
  bool try_lock(std::error_code& error) const;

 private:
  static constexpr int kClosed = -1;

  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_ = kClosed;
};

/// Whether nobody holds what `File::create_held` made. False if the file system cannot tell.
bool is_abandoned(const std::filesystem::path& path);

/// Renames a file onto another, even one that is in use, or a folder onto an empty one.
[[nodiscard]] std::error_code rename_over(const std::filesystem::path& from, const std::filesystem::path& to);

bool is_writable(const std::filesystem::path& path);

/// Whether the disk is full, or the user's quota is.
bool means_no_space(std::error_code error);

}  // namespace lowbit::os
