#include "io/hub/cache.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <random>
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

std::optional<std::string> Cache::main_commit() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  if (!is_hash(commit) || !fs::is_directory(snapshot(commit))) return std::nullopt;
  return commit;
}

std::vector<std::string> Cache::commits() const {
  if (!fs::is_directory(folder_ / "snapshots")) return {};
  const auto main = main_commit();
  std::set<std::pair<fs::file_time_type, std::string>, std::greater<>> by_age;
  for (const auto& entry : fs::directory_iterator(folder_ / "snapshots")) {
    const std::string commit = entry.path().filename();
    if (!is_hash(commit) || !entry.is_directory()) continue;
    by_age.emplace(commit == main ? fs::file_time_type::max() : entry.last_write_time(), commit);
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
    const std::string path = entry.path().lexically_relative(root);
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

void Cache::link(const std::string& commit, const std::string& path, const std::string& hash) const {
  const fs::path link = snapshot(commit) / path;
  const fs::path target = blob(hash).lexically_relative(link.parent_path());
  if (fs::is_symlink(link) && fs::read_symlink(link) == target) return;
  // Made aside and renamed, since another process or thread may be making or reading the same link.
  const fs::path temporary = folder_ / ("link." + std::to_string(std::random_device()()) + "." + hash);
  fs::create_directories(link.parent_path());
  fs::create_symlink(target, temporary);
  fs::rename(temporary, link);
}

void Cache::record_as_main(const Listing& listing) const {
  // Not in trees/: with a listing there, `snapshot_download` offline refuses a snapshot that lacks even the README.
  write_if_changed(folder_ / "lowbit" / (listing.commit + ".json"), format_tree(listing.files));
  write_if_changed(folder_ / "refs/main", listing.commit);
}

}  // namespace lowbit::hub
