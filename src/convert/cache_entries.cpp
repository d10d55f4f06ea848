#include "convert/cache_entries.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <functional>
#include <map>
#include <set>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/error.h"
#include "base/partial_output.h"
#include "base/wildcards.h"
#include "io/cache_folder.h"
#include "io/folder_files.h"
#include "io/packed/manifest.h"
#include "io/repository_name.h"
#include "io/shard_name.h"
#include "os/environment.h"
#include "os/file_stamp.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

/// Increment this when packing starts to give different bytes for the same source and formats.
constexpr int kPackerVersion = 2;
constexpr uint64_t kDefaultLimitMb = 20'000;

double cache_limit_bytes() {
  const std::string text = os::variable("LOWBIT_CACHE_LIMIT_MB").value_or("");
  uint64_t limit = kDefaultLimitMb;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), limit);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
    fail("LOWBIT_CACHE_LIMIT_MB must be a whole number of megabytes, not \"{}\"", text);
  }
  return static_cast<double>(limit) * 1e6;
}

/// A user's own packed files in the folder lack the key, and are left alone.
bool is_entry_name(const std::string& name) {
  std::string pattern = "*--*-";
  for (int digit = 0; digit < 16; ++digit) pattern += "[0-9a-f]";
  return matches_wildcards(pattern + ".lowbit", name);
}

std::string model_of(const std::string& entry) {
  return repository_with_slash(entry.substr(0, entry.rfind("--")));
}

fs::path record_path(fs::path entry) {
  return entry.replace_extension(".source");
}

/// Other processes may remove files meanwhile.
uint64_t bytes_under(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return os::FileStamp::of(path).value_or(os::FileStamp()).size;
  uint64_t bytes = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(path, error)) bytes += bytes_under(file.path());
  return bytes;
}

std::set<fs::path> files_read_from(const fs::path& model) {
  std::error_code error;
  std::set<fs::path> files;
  if (fs::is_directory(model, error)) {
    const auto exists = [&](const std::string& name) { return fs::exists(model / name, error); };
    for (const std::string& name : folder_files(exists)) files.insert(model / name);
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(model, error)) {
      if (file.path().filename().string().find(".safetensors") != std::string::npos) files.insert(file.path());
    }
  } else if (const std::optional<ShardName> shard = ShardName::parse(model.filename().string())) {
    for (int number = 1; number <= shard->count; ++number) files.insert(model.parent_path() / shard->sibling(number));
  } else {
    files.insert(model);
  }
  return files;
}

struct SourceRecord {
  std::string digest;
  std::string source;
};

SourceRecord read_record(const fs::path& entry) {
  std::ifstream file(record_path(entry));
  SourceRecord record;
  std::getline(std::getline(file, record.digest), record.source);
  return record;
}

bool has_its_source(const fs::path& entry) {
  const SourceRecord record = read_record(entry);
  return !record.source.empty() && CacheSource(record.source).digest == record.digest;
}

}  // namespace

std::string CacheEntry::format() const {
  const std::string name = path.filename().string();
  const size_t start = name.rfind("--") + 2;
  return name.substr(start, name.rfind("-tile") - start);
}

fs::path CacheEntry::source() const {
  return read_record(path).source;
}

std::vector<CacheEntry> list_cache() {
  std::vector<CacheEntry> entries;
  const fs::path folder = cache_folder();
  if (!fs::is_directory(folder)) return entries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename().string();
    if (is_entry_name(name)) entries.push_back({model_of(name), file.path(), bytes_under(file.path())});
    if (is_partial_output(file.path())) entries.push_back({"", file.path(), bytes_under(file.path())});
  }
  std::ranges::sort(entries, {}, &CacheEntry::path);
  return entries;
}

void remove_cache_entry(const CacheEntry& entry) {
  fs::remove_all(entry.path);
  fs::remove(record_path(entry.path));
}

CacheSource::CacheSource(const fs::path& model) : path(fs::absolute(model)) {
  std::string text = fmt::format("{} {}", kPackedVersion, kPackerVersion);
  for (const fs::path& file : files_read_from(path)) {
    const std::optional<os::FileStamp> stamp = os::FileStamp::of(file);
    if (stamp) stamp->wait_for_next_tick();
    text += fmt::format("\n{} {}", file.string(), stamp ? stamp->to_string() : "absent");
  }
  digest = fmt::format("{:016x}", Checksum().add(std::as_bytes(std::span(text))).value());
}

void mark_cache_entry_used(const fs::path& entry, const CacheSource& source) {
  std::error_code error;
  fs::last_write_time(record_path(entry), fs::file_time_type::clock::now(), error);
  // A cache that is read-only still serves what it has.
  if (error != std::errc::no_such_file_or_directory) return;
  AtomicFile record(record_path(entry));
  record.write(fmt::format("{}\n{}\n", source.digest, source.path.string()));
  record.commit();
}

void prune_cache(const fs::path& wanted, uint64_t wanted_bytes) {
  remove_abandoned_partials(cache_folder());
  std::multimap<fs::file_time_type, CacheEntry, std::greater<>> by_last_use;
  std::vector<CacheEntry> unwanted;
  std::error_code ignored;
  for (const CacheEntry& entry : list_cache()) {
    if (entry.model.empty() || entry.path == wanted) continue;
    if (has_its_source(entry.path)) {
      by_last_use.emplace(fs::last_write_time(record_path(entry.path), ignored), entry);
    } else {
      unwanted.push_back(entry);
    }
  }
  double room = cache_limit_bytes() - static_cast<double>(wanted_bytes);
  for (const auto& [last_use, entry] : by_last_use) {
    room -= static_cast<double>(entry.bytes);
    if (room < 0) unwanted.push_back(entry);
  }
  for (const CacheEntry& entry : unwanted) {
    if (fs::remove(entry.path, ignored)) fs::remove(record_path(entry.path), ignored);
  }
}

}  // namespace lowbit
