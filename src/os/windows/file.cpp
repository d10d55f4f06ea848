#include "os/file.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <system_error>
#include <tuple>

#include "os/windows/win32.h"

namespace lowbit::os {
namespace {

namespace fs = std::filesystem;

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr size_t kLongestTransfer = size_t{1} << 30;

/// Returns a descriptor for a `File`. Without FILE_FLAG_BACKUP_SEMANTICS, a folder cannot be opened.
int open_handle(const fs::path& path, DWORD access, DWORD disposition, DWORD flags, std::error_code& error,
                DWORD sharing = kShareAll) {
  HANDLE handle =
      CreateFileW(path.c_str(), access, sharing, nullptr, disposition, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  error = error_of(handle != INVALID_HANDLE_VALUE);
  return HandleToLong(handle);
}

/// From Windows' ticks of 100 ns since 1601.
std::chrono::nanoseconds since_epoch(LARGE_INTEGER time) {
  constexpr int64_t kTicksBefore1970 = 116'444'736'000'000'000;
  return std::chrono::nanoseconds(100 * (std::max<int64_t>(time.QuadPart, kTicksBefore1970) - kTicksBefore1970));
}

/// A name that `is_partial_output` knows, so that a file which outlives its process is removed later.
fs::path leftover_name(const fs::path& folder) {
  std::string digits(8, '0');
  std::random_device random;
  for (char& digit : digits) digit = "0123456789abcdef"[random() % 16];
  return folder / ("lowbit-" + digits + ".partial");
}

std::error_code move(const fs::path& from, const fs::path& to, DWORD flags = 0) {
  return error_of(MoveFileExW(from.c_str(), to.c_str(), flags));
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const fs::path& path) {
  std::error_code error;
  const int descriptor = open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0, error);
  if (error) return std::nullopt;
  const FileStamp stamp = File::duplicate(descriptor, error).stamp(error);
  CloseHandle(handle_of(descriptor));
  return error ? std::nullopt : std::optional(stamp);
}

File File::open_to_read(const fs::path& path, std::error_code& error) {
  return File(open_handle(path, GENERIC_READ, OPEN_EXISTING, 0, error));
}

File File::open_to_append(const fs::path& path, std::error_code& error) {
  File file(open_handle(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT, error));
  if (error || (GetFileAttributesW(path.c_str()) & FILE_ATTRIBUTE_REPARSE_POINT) == 0) return file;
  error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return {};
}

File File::create_unnamed(const fs::path& folder, std::error_code& error) {
  return File(
      open_handle(leftover_name(folder), GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE, error));
}

/// To hold is to keep it open for writing.
File File::create_held(const fs::path& path, bool is_folder, std::error_code& error) {
  error = is_folder ? error_of(CreateDirectoryW(path.c_str(), nullptr)) : std::error_code();
  if (error) return {};
  return File(
      open_handle(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, is_folder ? OPEN_EXISTING : CREATE_NEW, 0, error));
}

File File::duplicate(int descriptor, std::error_code& error) {
  HANDLE copy = INVALID_HANDLE_VALUE;
  HANDLE self = GetCurrentProcess();
  error = error_of(DuplicateHandle(self, handle_of(descriptor), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS));
  return error ? File() : File(HandleToLong(copy));
}

File::~File() {
  if (descriptor_ != kClosed) CloseHandle(handle_of(descriptor_));
}

bool File::is_regular() const {
  BY_HANDLE_FILE_INFORMATION facts{};
  return GetFileType(handle_of(descriptor_)) == FILE_TYPE_DISK &&
         GetFileInformationByHandle(handle_of(descriptor_), &facts) != 0 &&
         (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

FileStamp File::stamp(std::error_code& error) const {
  BY_HANDLE_FILE_INFORMATION facts{};
  FILE_BASIC_INFO times{};
  error = error_of(GetFileInformationByHandle(handle_of(descriptor_), &facts) != 0 &&
                   GetFileInformationByHandleEx(handle_of(descriptor_), FileBasicInfo, &times, sizeof times) != 0);
  // FAT has no time of change, and reports 0.
  const LARGE_INTEGER changed = times.ChangeTime.QuadPart != 0 ? times.ChangeTime : times.LastWriteTime;
  return {uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow,
          uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow, since_epoch(times.LastWriteTime),
          since_epoch(changed)};
}

size_t File::read(std::span<std::byte> bytes, std::error_code& error) const {
  error.clear();
  size_t done = 0;
  for (DWORD count = 1; done < bytes.size() && count > 0 && !error; done += count) {
    const auto wanted = static_cast<DWORD>(std::min(bytes.size() - done, kLongestTransfer));
    error = error_of(ReadFile(handle_of(descriptor_), &bytes[done], wanted, &count, nullptr));
  }
  return done;
}

std::error_code File::write(std::span<const std::byte> bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    const auto wanted = static_cast<DWORD>(std::min(bytes.size(), kLongestTransfer));
    if (WriteFile(handle_of(descriptor_), bytes.data(), wanted, &count, nullptr) == 0) return last_error();
  }
  return {};
}

std::error_code File::append(std::span<const std::byte> bytes) const {
  if (SetFilePointerEx(handle_of(descriptor_), {}, nullptr, FILE_END) == 0) return last_error();
  return write(bytes);
}

std::error_code File::rewind() const {
  return error_of(SetFilePointerEx(handle_of(descriptor_), {}, nullptr, FILE_BEGIN));
}

std::error_code File::clear() const {
  const std::error_code error = rewind();
  return error ? error : error_of(SetEndOfFile(handle_of(descriptor_)));
}

std::error_code File::sync() const {
  return error_of(FlushFileBuffers(handle_of(descriptor_)));
}

bool File::try_lock(std::error_code& error) const {
  OVERLAPPED first_byte{};
  const bool is_locked = LockFileEx(handle_of(descriptor_), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1,
                                    0, &first_byte) != 0;
  error = error_of(is_locked || GetLastError() == ERROR_LOCK_VIOLATION);
  return is_locked;
}

bool is_abandoned(const fs::path& path) {
  std::error_code error;
  const int descriptor = open_handle(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, error,
                                     kShareAll & ~FILE_SHARE_WRITE);
  return !error && CloseHandle(handle_of(descriptor)) != 0;
}

std::error_code rename_over(const fs::path& from, const fs::path& to) {
  std::error_code error;
  if (fs::is_directory(from, error)) {
    RemoveDirectoryW(to.c_str());
    return move(from, to);
  }
  error = move(from, to, MOVEFILE_REPLACE_EXISTING);
  if (!error) return error;
  // A file that is open or mapped cannot be replaced, but it can be moved aside.
  const fs::path aside = leftover_name(to.parent_path());
  if (std::error_code ignored; !fs::is_regular_file(to, ignored) || move(to, aside)) return error;
  error = move(from, to);
  if (error) {
    std::ignore = move(aside, to);
  } else {
    DeleteFileW(aside.c_str());
  }
  return error;
}

bool is_writable(const fs::path& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  // On a folder, the read-only attribute means something else.
  return attributes != INVALID_FILE_ATTRIBUTES &&
         ((attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 || (attributes & FILE_ATTRIBUTE_READONLY) == 0);
}

bool means_no_space(std::error_code error) {
  return error == std::errc::no_space_on_device;
}

}  // namespace lowbit::os
