#include "base/memory_budget.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>

#include "os/environment.h"

namespace lowbit {
namespace {

constexpr double kBytesPerMegabyte = 1e6;
/// Reserved for stacks, page tables and small allocations that are not checked against the budget.
constexpr double kSpareBytes = 16e6;
constexpr double kNoMemoryLimit = std::numeric_limits<double>::infinity();

std::atomic<double> bytes_set_aside = 0;

double usable_bytes(const std::optional<os::MemoryRoom>& room) {
  return room ? std::max(room->bytes - kSpareBytes - bytes_set_aside, 0.0) : kNoMemoryLimit;
}

}  // namespace

std::optional<os::MemoryRoom> memory_room() {
  const std::string stated = os::variable("LOWBIT_MEMORY_MB").value_or("");
  if (stated.empty()) return os::memory_room();
  char* end = nullptr;
  const long long megabytes = std::strtoll(stated.c_str(), &end, 10);
  if (megabytes <= 0 || *end != '\0') fail("LOWBIT_MEMORY_MB is \"{}\", but it must be a whole number above 0", stated);
  const auto used = static_cast<double>(os::memory_use().anonymous);
  return os::MemoryRoom{static_cast<double>(megabytes) * kBytesPerMegabyte - used, "under LOWBIT_MEMORY_MB"};
}

void require_room(const std::optional<os::MemoryRoom>& room, double bytes, std::string_view purpose,
                  std::string_view remedy) {
  if (!room) return;
  const double available = usable_bytes(room);
  if (bytes <= available) return;
  throw OutOfMemory(fmt::format("out of memory: {:.0f} MB needed for {}, {:.0f} MB available {}",
                                std::ceil(bytes / kBytesPerMegabyte), purpose,
                                std::floor(available / kBytesPerMegabyte), room->bound),
                    remedy, purpose);
}

void require_memory(double bytes, std::string_view purpose, std::string_view remedy) {
  require_room(os::address_room(), bytes, purpose, remedy);
  require_room(memory_room(), bytes, purpose, remedy);
}

double available_memory() {
  return std::min(usable_bytes(os::address_room()), usable_bytes(memory_room()));
}

void set_memory_aside(double bytes) {
  bytes_set_aside = bytes;
}

}  // namespace lowbit
