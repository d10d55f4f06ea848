#include "os/pages.h"

#include <cstddef>
#include <optional>

#include "os/memory.h"
#include "os/windows/win32.h"

namespace lowbit::os {

/// Windows counts even untouched pages against its commit limit, and grants large pages only to privileged programs.
std::byte* allocate_pages(size_t bytes, PageUse use) {
  if (use == PageUse::sparse) {
    // Otherwise the page file would grow, or other programs fail, for pages that will never be used.
    const std::optional<MemoryRoom> room = memory_room();
    if (!room || static_cast<double>(bytes) > room->bytes / 2) return nullptr;
  }
  return static_cast<std::byte*>(VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void free_pages(std::byte* pages, size_t /*bytes*/) {
  VirtualFree(pages, 0, MEM_RELEASE);
}

}  // namespace lowbit::os
