#include "base/atomic_file.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

/// The path to rename onto. `rename` ignores the type and permissions of what it replaces, so this checks both.
fs::path replaceable_target(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::exists(status)) return path;
  if (!fs::is_regular_file(status)) fail("cannot write {}: it is a folder, pipe or device; name a file", path.native());
  // `access` alone would let root replace anything.
  constexpr fs::perms kAnyWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if ((status.permissions() & kAnyWrite) == fs::perms::none || access(path.c_str(), W_OK) != 0) {
    fail("cannot write {}: it is read-only; name another file, or make it writable", path.native());
  }
  fs::path target = fs::canonical(path, error);
  if (error) fail("cannot write {}: {}", path.native(), error.message());
  return target;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path)
    : target_(replaceable_target(path)),
      partial_(PartialOutput::Kind::file, target_.parent_path(), path),
      stream_(fdopen(fcntl(partial_.descriptor(), F_DUPFD_CLOEXEC, 0), "wb")) {
  if (!stream_) partial_.fail_to_write(errno);
  // Copies the old permissions, so that a private file stays private. Some file systems have none, and fail.
  std::error_code ignored;
  if (const fs::file_status old = fs::status(target_, ignored); fs::exists(old)) {
    fs::permissions(partial_.path(), old.permissions() & fs::perms::all, ignored);
  }
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), stream_.get()) != bytes.size()) {
    partial_.fail_to_write(errno);
  }
}

void AtomicFile::rewind() {
  if (std::fseek(stream_.get(), 0, SEEK_SET) != 0) partial_.fail_to_write(errno);
}

void AtomicFile::commit() {
  if (std::ferror(stream_.get()) != 0) partial_.fail_to_write(EIO);
  if (std::fflush(stream_.get()) != 0 || fsync(partial_.descriptor()) != 0) partial_.fail_to_write(errno);
  stream_.reset();
  partial_.rename_to(target_);
}

}  // namespace lowbit
