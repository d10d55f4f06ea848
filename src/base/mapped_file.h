#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace lowbit {

/// A regular file, or part of one, mapped read-only. Its bytes keep their address when it is moved.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  /// The offset needs no alignment. The descriptor stays the caller's, and may be closed at once.
  MappedFile(int descriptor, uint64_t offset, uint64_t length);

  std::span<const std::byte> bytes() const { return bytes_; }

  /// Takes the pages under and around `part` out of this process's memory. They stay readable. Addresses outside
  /// this file are ignored. Thread-safe.
  void release(std::span<const std::byte> part) const;

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* pages) const;
  };

  void map(int descriptor, uint64_t offset, uint64_t length, std::string_view name);

  std::unique_ptr<std::byte, Unmap> pages_;
  std::span<const std::byte> bytes_;
};

}  // namespace lowbit
