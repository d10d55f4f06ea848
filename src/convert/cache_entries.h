#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// The files in the cache folder. An entry is a packed file, OWNER--NAME--FORMAT-tileROWS-KEY.lowbit, and beside it a
// .source file with two lines: the source's digest when it was packed, and its path. The .source file's mtime is the
// entry's last use.
namespace lowbit {

struct CacheEntry {
  /// As "owner/name". Empty for a partial output.
  std::string model;
  std::filesystem::path path;
  uint64_t bytes = 0;

  /// That of the weights, such as "q8_0".
  std::string format() const;
  /// The file or folder that it was made from. Empty if that is not recorded.
  std::filesystem::path source() const;
};

/// Sorted by path.
std::vector<CacheEntry> list_cache();
void remove_cache_entry(const CacheEntry& entry);

/// The path of a source model, and a digest of its files' current state.
struct CacheSource {
  /// `model` is a folder or a GGUF file.
  explicit CacheSource(const std::filesystem::path& model);

  std::filesystem::path path;
  /// A hash of the name and os::FileStamp of every file that loading reads, and of the file format and packer versions.
  std::string digest;
};

/// Records that an entry was used now, and what it was made from.
void mark_cache_entry_used(const std::filesystem::path& entry, const CacheSource& source);

/// Removes abandoned partial outputs and the entries whose source has changed or gone. Then it removes the least
/// recently used entries until those left, with `wanted` at its size of `wanted_bytes`, are within the cache's limit.
/// `wanted` need not exist yet, and is never removed.
void prune_cache(const std::filesystem::path& wanted, uint64_t wanted_bytes);

}  // namespace lowbit
