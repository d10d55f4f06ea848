#include "os/memory.h"

#include <optional>

#include "os/windows/win32.h"

namespace lowbit::os {

/// The room under the commit limit, which is memory and the page file together.
std::optional<MemoryRoom> memory_room() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  if (GlobalMemoryStatusEx(&status) == 0) return std::nullopt;
  return MemoryRoom{static_cast<double>(status.ullAvailPageFile), "on this machine"};
}

std::optional<MemoryRoom> address_room() {
  return std::nullopt;
}

MemoryUse memory_use() {
  PROCESS_MEMORY_COUNTERS counters{};
  if (GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters) == 0) return {};
  return {.peak = counters.PeakWorkingSetSize, .anonymous = counters.PagefileUsage};
}

void keep_allocator_from_hoarding() {}

void return_free_pages() {}

}  // namespace lowbit::os
