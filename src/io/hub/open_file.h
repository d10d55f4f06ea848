#pragma once

#include <cerrno>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/descriptor.h"

namespace lowbit::hub {

/// A file of the cache, created if need be and opened for appending, never through a symbolic link. Disk errors throw
/// std::filesystem::filesystem_error.
class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path) : path_(path) {
    std::filesystem::create_directories(path.parent_path());
    descriptor_ = OwnedDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666));
    require(descriptor_.is_open());
  }

  /// Calls `take` on successive pieces of the file's contents.
  void read_all(const std::function<void(std::string_view)>& take) const {
    std::string buffer(size_t{1} << 18, '\0');
    while (const ssize_t count = read(descriptor_.get(), buffer.data(), buffer.size())) {
      require(count > 0);
      take({buffer.data(), static_cast<size_t>(count)});
    }
  }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor_.get(), bytes.data(), bytes.size());
      require(count >= 0);
      bytes.remove_prefix(static_cast<size_t>(count));
    }
  }

  void clear() const { require(ftruncate(descriptor_.get(), 0) == 0); }
  void sync() const { require(fsync(descriptor_.get()) == 0); }

  /// False if another holds the lock. It is held until the file is closed.
  bool try_lock() const {
    if (flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0) return true;
    require(errno == EWOULDBLOCK);
    return false;
  }

 private:
  void require(bool succeeded) const {
    if (succeeded) return;
    const std::error_code error(errno, std::generic_category());
    throw std::filesystem::filesystem_error("", path_, error);
  }

  std::filesystem::path path_;
  OwnedDescriptor descriptor_;
};

}  // namespace lowbit::hub
