#include "io/hub/removal.h"

#include <algorithm>

#include "base/error.h"
#include "base/names.h"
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

/// Unlike a download, a removal takes no near match, and no tag that several files have.
const GgufModel& model_selected(const std::vector<GgufModel>& models, const std::string& repository,
                                const std::string& selector) {
  const auto is_named = [&](const GgufModel& model) {
    return model.tag == upper_case(selector) || model.parts[0] == selector;
  };
  if (std::ranges::count_if(models, is_named) == 1) return *std::ranges::find_if(models, is_named);
  const auto name_of = [&](const GgufModel& model) { return repository + ':' + selector_among(models, model); };
  fail("{}:{} does not name one downloaded file; {}", repository, selector,
       models.empty() ? "name the repository alone, or use lowbit cache remove for only its packed copies"
                      : "there are: " + list_names(models, name_of));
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

/// Whether nothing else in the repository is of use without these files. Any other may be another program's weights.
bool leaves_nothing(const Cache& cache, const Files& present, const Files& parts) {
  const auto goes_too = [&](const std::string& name) {
    return parts.contains(name) || name.find("mmproj") != std::string::npos;
  };
  return std::ranges::all_of(present, goes_too) && cache.partial_hashes().empty();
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
  Files present;
  for (const std::string& commit : cache.all_commits()) present.merge(cache.files_present(commit));
  const std::vector<GgufModel> models = gguf_models(present);
  const bool removes_all = std::ranges::count(selectors, "") != 0;
  Files parts;
  for (const std::string& selector : selectors) {
    if (selector.empty()) continue;
    const GgufModel& model = model_selected(models, repository, selector);
    parts.insert(model.parts.begin(), model.parts.end());
  }
  Removal removal;
  for (const GgufModel& model : models) {
    if (removes_all || parts.contains(model.parts[0])) removal.gguf_selectors.push_back(selector_among(models, model));
  }
  removal.paths =
      removes_all || leaves_nothing(cache, present, parts) ? std::set{cache.folder()} : files_and_blobs(cache, parts);
  for (const fs::path& path : removal.paths) removal.bytes += bytes_freed_by(path);
  return removal;
}

void Removal::carry_out() const {
  for (const fs::path& path : paths) fs::remove_all(path);
}

bool Removal::removes(const fs::path& path) const {
  return std::ranges::any_of(paths, [&](const fs::path& going) { return is_within(path, going); });
}

uint64_t repository_bytes(const std::string& repository) try {
  return bytes_freed_by(Cache(Settings::from_environment().cache, repository).folder());
} catch (const fs::filesystem_error&) {
  return 0;  // It belongs to another user of a shared cache.
}

uint64_t unfinished_bytes(const std::string& repository) {
  const Cache cache(Settings::from_environment().cache, repository);
  uint64_t bytes = 0;
  for (const std::string& hash : cache.partial_hashes())
    bytes += os::FileStamp::of(cache.partial(hash)).value_or(os::FileStamp()).size;
  return bytes;
}

}  // namespace lowbit::hub
