#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "base/red_zone.h"
#include "os/mapping.h"

namespace lowbit {

/// A regular file, or part of one, mapped read-only. Its bytes keep their address when it is moved.
/// They follow what other programs write to the file, and are zeros where it has been truncated, so a reader calls
/// `expect_unchanged` before it trusts its result.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  /// The offset needs no alignment. The descriptor stays the caller's, and may be closed at once.
  MappedFile(int descriptor, uint64_t offset, uint64_t length);

  /// Maps some of `bytes` again, as a file of its own.
  MappedFile part(uint64_t offset, uint64_t length) const { return {file_.descriptor(), offset_ + offset, length}; }

  std::span<const std::byte> bytes() const { return mapping_.bytes(); }
  /// Where `bytes` starts in the file.
  uint64_t offset() const { return offset_; }
  /// The path, or "descriptor N".
  const std::string& name() const { return name_; }

  /// The mapped file's current stamp, even if another file has since replaced it at its path.
  os::FileStamp stamp() const;
  /// Whether a page could not be read, because the file shrank or its disk failed.
  bool has_lost_pages() const { return mapping_.has_lost_pages(); }
  /// An Error if the file has been written to since it was mapped. Renaming or removing it does no harm.
  void expect_unchanged() const;
  [[noreturn]] void fail_changed() const;

  /// Where the file system allows, the file is then read in huge pages, which later starts also map with few faults.
  void prefer_huge_pages() const { mapping_.prefer_huge_pages(); }
  /// Pages in some of `bytes` ahead of their use.
  void populate(std::span<const std::byte> part) const { mapping_.populate(part); }

  /// Takes the pages under and around `part` out of this process's memory. They stay readable. Addresses outside
  /// this file are ignored. Thread-safe.
  void release(std::span<const std::byte> part) const;

 private:
  void adopt(os::File file);
  void map(uint64_t length);

  std::string name_;
  uint64_t offset_ = 0;
  os::File file_;
  os::FileStamp stamp_when_mapped_;
  os::Mapping mapping_;
  red_zone::Forbidden slack_;
};

}  // namespace lowbit
