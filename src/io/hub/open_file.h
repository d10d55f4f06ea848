#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "os/file.h"

namespace lowbit::hub {

/// A file of the cache, created if need be and opened for appending, never through a symbolic link. Disk errors throw
/// std::filesystem::filesystem_error.
class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path) : path_(path) {
    std::filesystem::create_directories(path.parent_path());
    std::error_code error;
    file_ = os::File::open_to_append(path, error);
    require(error);
  }

  /// Calls `take` on successive pieces of the file's contents.
  void read_all(const std::function<void(std::string_view)>& take) const {
    std::string buffer(size_t{1} << 18, '\0');
    std::error_code error;
    while (const size_t count = file_.read(std::as_writable_bytes(std::span(buffer)), error))
      take({buffer.data(), count});
    require(error);
  }

  void append(std::string_view bytes) const { require(file_.append(std::as_bytes(std::span(bytes)))); }
  void clear() const { require(file_.clear()); }
  void sync() const { require(file_.sync()); }

  /// False if another holds the lock. It is held until the file is closed.
  bool try_lock() const {
    std::error_code error;
    const bool is_locked = file_.try_lock(error);
    require(error);
    return is_locked;
  }

 private:
  void require(std::error_code error) const {
    if (error) throw std::filesystem::filesystem_error("", path_, error);
  }

  std::filesystem::path path_;
  os::File file_;
};

}  // namespace lowbit::hub
