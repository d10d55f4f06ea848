#include "io/hub/removal.h"

#include <algorithm>

#include "base/error.h"
#include "io/hub/cache.h"
#include "io/hub/gguf_names.h"
#include "io/hub/open_file.h"
#include "io/hub/settings.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// A file with another hard link stays on the disk.
uint64_t bytes_freed_by(const fs::path& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_regular_file(status)) return fs::hard_link_count(path) == 1 ? fs::file_size(path) : 0;
  if (!fs::is_directory(status)) return 0;
  uint64_t bytes = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) bytes += bytes_freed_by(entry.path());
  return bytes;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// The paths of these GGUF models' files, as the repository names them.
Files parts_selected(const Files& present, const std::string& repository, const std::vector<std::string>& selectors) {
  const std::vector<GgufModel> models = gguf_models(present);
  Files parts;
  for (const std::string& selector : selectors) {
    const GgufModel* model = select_gguf(models, selector);
    if (model == nullptr) fail("{}:{} has not been downloaded; see lowbit list", repository, selector);
    parts.insert(model->parts.begin(), model->parts.end());
  }
  return parts;
}

/// These files in every snapshot, and the blobs that only they link to.
std::set<fs::path> files_and_blobs(const Cache& cache, const Files& parts) {
  std::set<fs::path> going;
  std::set<fs::path> shared_blobs;
  for (const std::string& commit : cache.all_commits()) {
    for (const std::string& name : cache.files_present(commit)) {
      const fs::path file = cache.snapshot(commit) / name;
      if (parts.contains(name)) going.insert(file);
      if (!fs::is_symlink(file)) continue;
      const fs::path blob = cache.blob(fs::read_symlink(file).filename().string());
      if (fs::exists(blob) && fs::equivalent(blob, file)) (parts.contains(name) ? going : shared_blobs).insert(blob);
    }
  }
  // A user may have made "blobs" or a snapshot a link to a folder of their own.
  const fs::path folder = fs::canonical(cache.folder());
  std::erase_if(going, [&](const fs::path& path) {
    return shared_blobs.contains(path) || !is_within(fs::canonical(path.parent_path()), folder);
  });
  return going;
}

std::set<fs::path> paths_to_remove(const Cache& cache, const std::string& repository,
                                   const std::vector<std::string>& selectors) {
  if (std::ranges::count(selectors, "") != 0) return {cache.folder()};
  Files present;
  for (const std::string& commit : cache.all_commits()) present.merge(cache.files_present(commit));
  const Files parts = parts_selected(present, repository, selectors);
  std::erase_if(present, [&](const std::string& name) { return parts.contains(name); });
  // What is then left is of no use alone. Any other file may be another program's weights.
  const auto only_goes_with_them = [](const std::string& name) { return name.find("mmproj") != std::string::npos; };
  if (std::ranges::all_of(present, only_goes_with_them) && cache.partial_hashes().empty()) return {cache.folder()};
  return files_and_blobs(cache, parts);
}

}  // namespace

Removal Removal::plan(const std::string& repository, const std::vector<std::string>& selectors) {
  const Cache cache(fs::absolute(Settings::from_environment().cache), repository);
  if (fs::is_symlink(cache.folder())) {
    fail("{} is a link to a folder outside the cache, so removing it would free nothing; delete that folder yourself",
         cache.folder().string());
  }
  for (const std::string& hash : cache.partial_hashes()) {
    if (!OpenFile(cache.lock(hash)).try_lock()) fail("{} is being downloaded; stop that first", repository);
  }
  Removal removal{paths_to_remove(cache, repository, selectors)};
  for (const fs::path& path : removal.paths) removal.bytes += bytes_freed_by(path);
  return removal;
}

void Removal::carry_out() const {
  for (const fs::path& path : paths) fs::remove_all(path);
}

bool Removal::takes(const fs::path& path) const {
  return std::ranges::any_of(paths, [&](const fs::path& going) { return is_within(path, going); });
}

uint64_t unfinished_bytes(const std::string& repository) {
  const Cache cache(Settings::from_environment().cache, repository);
  uint64_t bytes = 0;
  for (const std::string& hash : cache.partial_hashes())
    bytes += os::FileStamp::of(cache.partial(hash)).value_or(os::FileStamp()).size;
  return bytes;
}

}  // namespace lowbit::hub
