#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>

#include "os/file.h"

namespace lowbit::os {

/// Part of a file, as read-only memory that keeps its address when the Mapping is moved.
class Mapping {
 public:
  Mapping() = default;
  /// The offset needs no alignment, and the length must not be 0. The mapping is empty if `error` is set.
  Mapping(const File& file, uint64_t offset, size_t length, std::error_code& error);

  /// Whether bytes are read from the disk as they are first used. If not, they were all copied at the start.
  static bool is_lazy();

  std::span<const std::byte> bytes() const { return bytes_; }
  /// The rest of the last page, which can be read although it is not part of the mapping.
  std::span<const std::byte> slack() const { return slack_; }

  /// Whether a page could not be read, because the file shrank or its disk failed. Such a page reads as zeros.
  bool has_lost_pages() const;
  /// Where the file system allows, the file is then read in huge pages, which later starts also map with few faults.
  void prefer_huge_pages() const;
  /// Pages in some of `bytes` ahead of their use.
  void populate(std::span<const std::byte> part) const;
  /// Takes the pages under and around some of `bytes` out of this process's memory. They stay readable.
  void release(std::span<const std::byte> part) const;

 private:
  struct View;

  std::shared_ptr<const View> view_;
  std::span<const std::byte> bytes_;
  std::span<const std::byte> slack_;
};

}  // namespace lowbit::os
