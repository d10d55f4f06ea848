#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <optional>
#include <sstream>
#include <string>

#include <malloc.h>
#include <sys/resource.h>

#include "os/linux/control_groups.h"
#include "os/linux/memory_room.h"

namespace lowbit::os {
namespace {

namespace fs = std::filesystem;

constexpr double kNoMemoryLimit = std::numeric_limits<double>::infinity();
constexpr const char* kOwnStatus = "/proc/self/status";

/// Parses lines of "NAME BYTES" or "NAME: NUMBER kB".
std::map<std::string, double> byte_counts_in(const fs::path& path) {
  std::map<std::string, double> counts;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string name;
    uint64_t count = 0;
    if (!(std::istringstream(line) >> name >> count)) continue;
    if (name.ends_with(':')) name.pop_back();
    counts[name] = static_cast<double>(count) * (line.ends_with("kB") ? 1024 : 1);
  }
  return counts;
}

/// The limit minus the usage. A missing file, "max" or (in cgroup v1) nearly 2^63 means no limit.
double unused_of_limit(const fs::path& limit_file, const fs::path& usage_file) {
  uint64_t limit = 0;
  if (!(std::ifstream(limit_file) >> limit) || limit >> 62 != 0) return kNoMemoryLimit;
  uint64_t usage = 0;
  std::ifstream(usage_file) >> usage;
  return static_cast<double>(limit) - static_cast<double>(usage);
}

/// A cgroup's usage includes its page cache, which the kernel reclaims before it kills a process.
double room_in_group(const fs::path& group, double free_swap) {
  const double memory = std::min(unused_of_limit(group / "memory.max", group / "memory.current"),
                                 unused_of_limit(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes"));
  if (std::isinf(memory)) return memory;
  const double swap = std::min(free_swap, unused_of_limit(group / "memory.swap.max", group / "memory.swap.current"));
  const double both = unused_of_limit(group / "memory.memsw.limit_in_bytes", group / "memory.memsw.usage_in_bytes");
  auto counts = byte_counts_in(group / "memory.stat");
  const std::string prefix = counts.contains("total_active_file") ? "total_" : "";
  return std::min(memory + std::max(swap, 0.0), both) + counts[prefix + "active_file"] +
         counts[prefix + "inactive_file"];
}

double room_in_groups(const fs::path& root, double free_swap) {
  double least = kNoMemoryLimit;
  for (const fs::path& group : control_groups(root, "memory")) least = std::min(least, room_in_group(group, free_swap));
  return least;
}

double room_under(int resource, const char* usage) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kNoMemoryLimit;
  return static_cast<double>(limit.rlim_cur) - byte_counts_in(kOwnStatus)[usage];
}

std::optional<MemoryRoom> tighter_of(const MemoryRoom& one, const MemoryRoom& other) {
  const MemoryRoom& least = other.bytes < one.bytes ? other : one;
  if (std::isinf(least.bytes)) return std::nullopt;
  return least;
}

}  // namespace

std::optional<MemoryRoom> memory_room_under(const fs::path& root) {
  auto machine = byte_counts_in(root / "proc/meminfo");
#if defined(__ANDROID__)
  // Android keeps memory full of idle apps, and ends them to make room for the one in use.
  if (machine.contains("MemTotal"))
    machine["MemAvailable"] = machine["MemTotal"] - byte_counts_in(kOwnStatus)["RssAnon"];
#endif
  const double swap = machine["SwapFree"];
  const double available = machine.contains("MemAvailable") ? machine["MemAvailable"] + swap : kNoMemoryLimit;
  return tighter_of({available, "on this machine"}, {room_in_groups(root, swap), "under the control group's limit"});
}

std::optional<MemoryRoom> memory_room() {
  return memory_room_under("/");
}

std::optional<MemoryRoom> address_room() {
  return tighter_of({room_under(RLIMIT_AS, "VmSize"), "under ulimit -v"},
                    {room_under(RLIMIT_DATA, "VmData"), "under ulimit -d"});
}

MemoryUse memory_use() {
  auto counts = byte_counts_in(kOwnStatus);
  return {.peak = static_cast<uint64_t>(counts["VmHWM"]), .anonymous = static_cast<uint64_t>(counts["RssAnon"])};
}

void keep_allocator_from_hoarding() {
#if defined(__GLIBC__)
  // Unless one is set, glibc raises its mmap and trim thresholds when a large block is freed, up to 64 MB per arena.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  // Chunks in fast bins are not merged when they are freed, and so keep a thread's arena from shrinking.
  mallopt(M_MXFAST, 0);
#endif
}

void return_free_pages() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

}  // namespace lowbit::os
