#include "base/atomic_file.h"

#include <cerrno>
#include <random>
#include <system_error>

#include <unistd.h>

#include "base/error.h"

namespace lowbit {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status)) {
    // A rename would replace a device or a symbolic link itself, rather than write to it.
    if (!fs::is_regular_file(status))
      fail("cannot write {}: it is a folder, pipe or device; name a file", path.native());
    path_ = fs::canonical(path, error);
    if (error) fail("cannot write {}: {}", path.native(), error.message());
  }
  temporary_ = path_.parent_path() / fmt::format("lowbit-{:08x}.partial", std::random_device()());
  file_ = std::fopen(temporary_.c_str(), "wbxe");
  if (file_ == nullptr) fail_with(errno);
  // A private file stays private. Some file systems have no permissions, and refuse.
  if (fs::exists(status)) fs::permissions(temporary_, status.permissions() & fs::perms::all, error);
}

AtomicFile::~AtomicFile() {
  if (file_ == nullptr) return;
  std::fclose(file_);
  std::remove(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail_with(errno);
}

void AtomicFile::rewind() {
  if (std::fseek(file_, 0, SEEK_SET) != 0) fail_with(errno);
}

void AtomicFile::commit() {
  if (std::ferror(file_) != 0) fail_with(EIO);
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0) fail_with(errno);
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with(errno);
  std::fclose(std::exchange(file_, nullptr));
}

void AtomicFile::fail_with(int error) const {
  if (error == ENOSPC) fail("cannot write {}: the disk is full; free some space or write elsewhere", path_.native());
  if (error == ENOENT) fail("cannot write {}: its folder does not exist; create it first", path_.native());
  fail("cannot write {}: {}", path_.native(), std::generic_category().message(error));
}

}  // namespace lowbit
