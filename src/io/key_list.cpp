#include "io/key_list.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <vector>

#include <fmt/ranges.h>

#include "base/atomic_file.h"
#include "io/cache_folder.h"

namespace lowbit {
namespace {

constexpr size_t kMostKeys = 1000;

/// Oldest first.
std::vector<uint64_t> read_keys(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istream_iterator<uint64_t>(file), std::istream_iterator<uint64_t>()};
}

}  // namespace

bool KeyList::contains(uint64_t key) const try {
  return std::ranges::count(read_keys(cache_folder() / file_name_), key) != 0;
} catch (const std::runtime_error&) {
  return false;
}

void KeyList::set(uint64_t key, bool is_listed) const try {
  const std::filesystem::path path = cache_folder() / file_name_;
  std::vector<uint64_t> keys = read_keys(path);
  if ((std::erase(keys, key) != 0) == is_listed) return;
  if (is_listed) keys.push_back(key);
  if (keys.size() > kMostKeys) keys.erase(keys.begin());
  std::filesystem::create_directories(path.parent_path());
  AtomicFile file(path);
  file.write(fmt::format("{}\n", fmt::join(keys, "\n")));
  file.commit();
} catch (const std::runtime_error&) {
  return;
}

}  // namespace lowbit
