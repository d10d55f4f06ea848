#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace lowbit::os {

/// What the file system says of a file. Equal stamps mean equal contents, without reading them.
struct FileStamp {
  /// Nothing if the file cannot be examined. Symbolic links are followed.
  static std::optional<FileStamp> of(const std::filesystem::path& path);

  /// File times advance in ticks, so a write in the same tick as the last one would leave the stamp as it is. This
  /// sleeps until that tick is over: call it before reading contents that the stamp is to stand for.
  void wait_for_next_tick() const;

  std::string to_string() const;
  friend bool operator==(const FileStamp&, const FileStamp&) = default;

  uint64_t inode = 0;
  uint64_t size = 0;
  /// mtime, which programs such as `cp -p` set as they please.
  std::chrono::nanoseconds modified{};
  /// ctime, which no program can set. A rename, a link or a chmod also updates it.
  std::chrono::nanoseconds changed{};
};

}  // namespace lowbit::os
