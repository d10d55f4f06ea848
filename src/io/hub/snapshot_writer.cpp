#include "io/hub/snapshot_writer.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

#include "io/hub/blob.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

bool is_whole(const fs::path& path, const RemoteFile& file) {
  // On Windows, fs::file_size gives that of a symbolic link itself.
  const std::optional<os::FileStamp> stamp = os::FileStamp::of(path);
  return fs::is_regular_file(path) && stamp && stamp->size == file.size;
}

/// The copy can be written to, even if the original cannot. Not fs::copy_file, which sets permissions and so fails on
/// the file systems that have none.
void copy_bytes(const fs::path& from, const fs::path& to) {
  fs::remove(to);
  const OpenFile copy(to);
  std::ifstream original(from, std::ios::binary);
  std::string buffer(size_t{1} << 20, '\0');
  while (original.read(buffer.data(), static_cast<std::streamsize>(buffer.size())).gcount() > 0) {
    copy.append({buffer.data(), static_cast<size_t>(original.gcount())});
  }
}

}  // namespace

bool SnapshotWriter::is_in_place(const RemoteFile& file) const {
  return keeps_edits ? fs::is_regular_file(place_of(file)) : is_whole(place_of(file), file);
}

bool SnapshotWriter::has_bytes_of(const RemoteFile& file) const {
  return is_in_place(file) || is_whole(cache.blob(file.hash), file);
}

void SnapshotWriter::require_space(std::span<const RemoteFile> files) const {
  double needed = 0;  // The stated sizes could overflow an integer.
  for (const RemoteFile& file : files) {
    if (has_bytes_of(file)) continue;
    std::error_code absent;
    const uint64_t kept = fs::file_size(cache.partial(file.hash), absent);
    needed += static_cast<double>(file.size - (absent ? 0 : std::min(kept, file.size)));
  }
  fs::path folder = fs::absolute(cache.blob(""));
  while (!fs::exists(folder)) folder = folder.parent_path();
  const fs::space_info space = fs::space(folder);
  // Some network file systems report no capacity at all.
  if (space.capacity == 0 || needed <= static_cast<double>(space.available)) return;
  fail(
      "no space on the disk for the model: it needs {:.0f} MB, and {} has {} MB; free some, or set HF_HOME to another "
      "disk",
      needed / 1e6, folder.string(), space.available / 1'000'000);
}

void SnapshotWriter::fetch(const RemoteFile& file) const {
  if (is_in_place(file)) return;
  const OpenFile lock(cache.lock(file.hash));
  if (!lock.try_lock()) wait_for(lock, file);
  if (is_in_place(file)) return;
  // This comes first, since `hf cache` treats a repository without snapshots as corrupt, and will not remove it.
  fs::create_directories(place_of(file).parent_path());
  // The lock file records the revision and path for `is_dead`, since a blob's name gives neither.
  lock.clear();
  lock.append(revision + '\n' + file.path);
  if (!is_whole(cache.blob(file.hash), file)) make_blob(file);
  put_in_place(file);
  lock.clear();
}

void SnapshotWriter::wait_for(const OpenFile& lock, const RemoteFile& file) const {
  report_download(reporter, file, 0);
  reporter.notice(fmt::format("waiting for another download of {}", file.path));
  while (!lock.try_lock()) {
    reporter.waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  if (has_bytes_of(file)) report_download(reporter, file, file.size);
}

void SnapshotWriter::make_blob(const RemoteFile& file) const {
  const fs::path partial = cache.partial(file.hash);
  // Without links no blobs are kept, but most commits change no weights. The checksum tells if this is the same file.
  if (const auto earlier = cache.find_unlinked(file.path, file.size); earlier && !fs::exists(partial)) {
    copy_bytes(*earlier, partial);
  }
  download_blob(client, file, partial, reporter);
  fs::rename(partial, cache.blob(file.hash));
}

void SnapshotWriter::put_in_place(const RemoteFile& file) const {
  const fs::path place = place_of(file);
  const fs::path blob = cache.blob(file.hash);
  // A link that was left dangling may lead to the new blob.
  if (is_whole(place, file)) return;
  fs::remove(place);
  if (settings.makes_links) {
    // File systems without links differ in the error that they give.
    std::error_code error;
    fs::create_symlink(blob.lexically_relative(place.parent_path()), place, error);
    if (!error) return;
  }
  if (!fs::is_symlink(blob) && !cache.is_linked(file.hash)) {
    fs::rename(blob, place);
    return;
  }
  const fs::path partial = cache.partial(file.hash);
  copy_bytes(blob, partial);
  download_blob(client, file, partial, reporter);  // Checks the copy.
  fs::rename(partial, place);
}

void SnapshotWriter::discard_dead_downloads() const {
  for (const std::string& hash : cache.partial_hashes()) {
    try {
      const OpenFile lock(cache.lock(hash));
      if (!lock.try_lock() || !is_dead(hash, lock)) continue;
      fs::remove(cache.partial(hash));
      lock.clear();
    } catch (const fs::filesystem_error&) {
      continue;  // It belongs to another user of a shared cache.
    } catch (const Unavailable&) {
      return;  // The next download will look again.
    }
  }
}

bool SnapshotWriter::is_dead(const std::string& hash, const OpenFile& lock) const {
  if (fs::exists(cache.blob(hash))) return true;
  std::string note;
  lock.read_all([&](std::string_view bytes) { note += bytes; });
  if (!note.starts_with(revision + '\n')) return false;
  const std::string path = note.substr(revision.size() + 1);
  if (!listing.files.contains(path)) return true;
  const RemoteFile file = client.describe(listing.commit, path);
  return file.hash != hash || is_whole(place_of(file), file);
}

}  // namespace lowbit::hub
