#include "base/atomic_file.h"

#include <system_error>

#include "base/error.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kWriteBufferBytes = 65536;

/// The path to rename onto. `rename` ignores the type and permissions of what it replaces, so this checks both.
fs::path replaceable_target(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::exists(status)) return path;
  if (!fs::is_regular_file(status)) fail("cannot write {}: it is a folder, pipe or device; name a file", path.string());
  // The second test alone would let root replace anything.
  constexpr fs::perms kAnyWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  if ((status.permissions() & kAnyWrite) == fs::perms::none || !os::is_writable(path)) {
    fail("cannot write {}: it is read-only; name another file, or make it writable", path.string());
  }
  fs::path target = fs::canonical(path, error);
  if (error) fail("cannot write {}: {}", path.string(), error.message());
  return target;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path)
    : target_(replaceable_target(path)), partial_(PartialOutput::Kind::file, target_.parent_path(), path) {
  // Copies the old permissions, so that a private file stays private. Some file systems have none, and fail.
  std::error_code ignored;
  if (const fs::file_status old = fs::status(target_, ignored); fs::exists(old)) {
    fs::permissions(partial_.path(), old.permissions() & fs::perms::all, ignored);
  }
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (buffer_.size() + bytes.size() > kWriteBufferBytes) flush();
  if (bytes.size() > kWriteBufferBytes) return require(partial_.file().write(bytes));
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

void AtomicFile::rewind() {
  flush();
  require(partial_.file().rewind());
}

void AtomicFile::commit() {
  flush();
  require(partial_.file().sync());
  partial_.rename_to(target_);
}

void AtomicFile::flush() {
  require(partial_.file().write(buffer_));
  buffer_.clear();
}

void AtomicFile::require(std::error_code error) {
  if (!failure_) failure_ = error;
  if (failure_) partial_.fail_to_write(failure_);
}

}  // namespace lowbit
