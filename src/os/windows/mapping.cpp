#include "os/mapping.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>

#include "os/windows/win32.h"

namespace lowbit::os {

struct Mapping::View {
  ~View() { UnmapViewOfFile(pages); }

  void* pages = nullptr;
};

Mapping::Mapping(const File& file, uint64_t offset, size_t length, std::error_code& error) {
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  const size_t lead = offset % system.dwAllocationGranularity;
  const uint64_t start = offset - lead;
  const auto view = std::make_shared<View>();
  HANDLE section = CreateFileMappingW(handle_of(file.descriptor()), nullptr, PAGE_READONLY, 0, 0, nullptr);
  error = error_of(section != nullptr);
  if (error) return;
  view->pages = MapViewOfFile(section, FILE_MAP_READ, start >> 32, static_cast<DWORD>(start), lead + length);
  error = error_of(view->pages != nullptr);
  CloseHandle(section);
  if (error) return;
  view_ = view;
  bytes_ = {static_cast<const std::byte*>(view->pages) + lead, length};
}

bool Mapping::is_lazy() {
  return true;
}

/// Windows refuses to truncate a file that is mapped.
bool Mapping::has_lost_pages() const {
  return false;
}

void Mapping::prefer_huge_pages() const {}

void Mapping::populate(std::span<const std::byte> part) const {
  WIN32_MEMORY_RANGE_ENTRY range{const_cast<std::byte*>(part.data()), part.size()};
  PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0);
}

/// Unlocking pages that are not locked takes them out of the working set.
void Mapping::release(std::span<const std::byte> part) const {
  VirtualUnlock(const_cast<std::byte*>(part.data()), part.size());
}

}  // namespace lowbit::os
