#include "os/file.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/posix/errors.h"

namespace lowbit::os {
namespace {

static_assert(sizeof(off_t) == sizeof(uint64_t));

/// macOS refuses to read or write 2 GB at once.
constexpr size_t kLongestTransfer = size_t{1} << 30;

int checked(int descriptor, std::error_code& error) {
  error = error_of(descriptor);
  return descriptor;
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

FileStamp stamp_from(const struct stat& status) {
#if defined(__APPLE__)
  const timespec modified = status.st_mtimespec;
  const timespec changed = status.st_ctimespec;
#else
  const timespec modified = status.st_mtim;
  const timespec changed = status.st_ctim;
#endif
  return {status.st_ino, static_cast<uint64_t>(status.st_size), since_epoch(modified), since_epoch(changed)};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::filesystem::path& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 ? std::optional(stamp_from(status)) : std::nullopt;
}

File File::open_to_read(const std::filesystem::path& path, std::error_code& error) {
  return File(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), error));
}

File File::open_to_append(const std::filesystem::path& path, std::error_code& error) {
  return File(checked(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666), error));
}

File File::create_unnamed(const std::filesystem::path& folder, std::error_code& error) {
  std::string name = folder / "lowbit-XXXXXX";
  File file(checked(mkostemp(name.data(), O_CLOEXEC), error));
  if (!error) unlink(name.c_str());
  return file;
}

File File::create_held(const std::filesystem::path& path, bool is_folder, std::error_code& error) {
  error = is_folder ? error_of(mkdir(path.c_str(), 0777)) : std::error_code();
  if (error) return {};
  const int flags = is_folder ? O_RDONLY : O_WRONLY | O_CREAT | O_EXCL;
  File file(checked(open(path.c_str(), flags | O_CLOEXEC, 0666), error));
  if (!error) flock(file.descriptor_, LOCK_EX);
  return file;
}

File File::duplicate(int descriptor, std::error_code& error) {
  return File(checked(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), error));
}

File::~File() {
  if (descriptor_ != kClosed) close(descriptor_);
}

bool File::is_regular() const {
  struct stat status = {};
  return fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
}

FileStamp File::stamp(std::error_code& error) const {
  struct stat status = {};
  error = error_of(fstat(descriptor_, &status));
  return stamp_from(status);
}

size_t File::read(std::span<std::byte> bytes, std::error_code& error) const {
  error.clear();
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = ::read(descriptor_, &bytes[done], std::min(bytes.size() - done, kLongestTransfer));
    if (count < 0 && errno == EINTR) continue;
    error = error_of(count);
    if (count <= 0) break;
    done += count;
  }
  return done;
}

std::error_code File::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kLongestTransfer));
    if (count < 0 && errno != EINTR) return last_error();
    if (count > 0) bytes = bytes.subspan(count);
  }
  return {};
}

std::error_code File::append(std::span<const std::byte> bytes) const {
  return write(bytes);
}

std::error_code File::rewind() const {
  return lseek(descriptor_, 0, SEEK_SET) < 0 ? last_error() : std::error_code();
}

std::error_code File::clear() const {
  return error_of(ftruncate(descriptor_, 0));
}

std::error_code File::sync() const {
  return error_of(fsync(descriptor_));
}

bool File::try_lock(std::error_code& error) const {
  error = error_of(flock(descriptor_, LOCK_EX | LOCK_NB));
  if (error != std::errc::operation_would_block) return !error;
  error.clear();
  return false;
}

bool is_abandoned(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return false;
  const bool is_free = flock(descriptor, LOCK_SH | LOCK_NB) == 0;
  close(descriptor);
  return is_free;
}

std::error_code rename_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  return error_of(std::rename(from.c_str(), to.c_str()));
}

bool is_writable(const std::filesystem::path& path) {
  return access(path.c_str(), W_OK) == 0;
}

bool means_no_space(std::error_code error) {
  return error == std::errc::no_space_on_device || error.value() == EDQUOT;
}

}  // namespace lowbit::os
