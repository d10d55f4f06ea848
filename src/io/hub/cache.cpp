#include "io/hub/cache.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <sstream>

#include "base/atomic_file.h"
#include "io/hub/name.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

std::string folder_name(std::string repository) {
  return "models--" + repository.replace(repository.find('/'), 1, "--");
}

std::string read_or_empty(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string read_ref(const fs::path& path) {
  std::string commit;
  std::ifstream(path) >> commit;
  return commit;
}

void write_if_changed(const fs::path& path, std::string_view text) {
  if (read_or_empty(path) == text) return;
  fs::create_directories(path.parent_path());
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace

Cache::Cache(const fs::path& root, const std::string& repository)
    : folder_(root / folder_name(repository)), locks_(root / ".locks" / folder_name(repository)) {}

std::optional<std::string> Cache::commit_of(const std::string& revision) const {
  std::string commit = is_hash(revision) ? revision : read_ref(folder_ / "refs" / revision);
  if (!is_hash(commit) || !fs::is_directory(snapshot(commit))) return std::nullopt;
  return commit;
}

std::vector<std::string> Cache::commits_of(const std::string& revision) const {
  std::vector<std::string> commits = revision == kMainBranch ? all_commits() : std::vector<std::string>();
  if (fs::is_directory(folder_ / "refs")) {
    for (const auto& ref : fs::recursive_directory_iterator(folder_ / "refs"))
      std::erase(commits, read_ref(ref.path()));
  }
  if (const auto commit = commit_of(revision)) commits.insert(commits.begin(), *commit);
  return commits;
}

std::vector<std::string> Cache::all_commits() const {
  if (!fs::is_directory(folder_ / "snapshots")) return {};
  std::set<std::pair<fs::file_time_type, std::string>, std::greater<>> by_age;
  for (const auto& entry : fs::directory_iterator(folder_ / "snapshots")) {
    const std::string commit = entry.path().filename().string();
    if (!is_hash(commit) || !entry.is_directory()) continue;
    by_age.emplace(entry.last_write_time(), commit);
  }
  std::vector<std::string> commits;
  commits.reserve(by_age.size());
  for (const auto& entry : by_age) commits.push_back(entry.second);
  return commits;
}

Files Cache::files_present(const std::string& commit) const {
  const fs::path root = snapshot(commit);
  Files files;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    const std::string path = entry.path().lexically_relative(root).generic_string();
    if (entry.is_regular_file() && is_safe_path(path)) files.insert(path);
  }
  return files;
}

std::optional<Files> Cache::files_listed(const std::string& commit) const {
  for (const char* writer : {"lowbit", "trees"}) {
    if (auto files = parse_tree(read_or_empty(folder_ / writer / (commit + ".json")))) return files;
  }
  return std::nullopt;
}

bool Cache::is_known_absent(const std::string& commit, const std::string& path) const {
  return fs::exists(folder_ / ".no_exist" / commit / path);
}

std::string Cache::read(const std::string& commit, const std::string& path) const {
  return read_or_empty(snapshot(commit) / path);
}

std::vector<std::string> Cache::partial_hashes() const {
  std::vector<std::string> hashes;
  if (!fs::is_directory(folder_ / "blobs")) return hashes;
  for (const auto& entry : fs::directory_iterator(folder_ / "blobs")) {
    const fs::path& path = entry.path();
    if (path.extension() == kPartialEnding && is_hash(path.stem().string())) hashes.push_back(path.stem().string());
  }
  return hashes;
}

bool Cache::is_linked(const std::string& hash) const {
  const auto leads_there = [&](const fs::directory_entry& entry) {
    return entry.is_symlink() && fs::read_symlink(entry).filename() == hash;
  };
  return std::any_of(fs::recursive_directory_iterator(folder_ / "snapshots"), {}, leads_there);
}

std::optional<fs::path> Cache::find_unlinked(const std::string& path, uint64_t size) const {
  for (const std::string& commit : all_commits()) {
    fs::path file = snapshot(commit) / path;
    if (fs::is_regular_file(fs::symlink_status(file)) && fs::file_size(file) == size) return file;
  }
  return std::nullopt;
}

void Cache::record(const Listing& listing, const std::string& revision) const {
  // Not in trees/: with a listing there, `snapshot_download` offline refuses a snapshot that lacks even the README.
  write_if_changed(folder_ / "lowbit" / (listing.commit + ".json"), format_tree(listing.files));
  if (revision != listing.commit) write_if_changed(folder_ / "refs" / revision, listing.commit);
}

}  // namespace lowbit::hub
