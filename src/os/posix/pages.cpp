#include "os/pages.h"

#include <cstddef>

#include <sys/mman.h>

namespace lowbit::os {

std::byte* allocate_pages(size_t bytes, PageUse use) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == PageUse::sparse ? MAP_NORESERVE : 0);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
#if defined(MADV_HUGEPAGE)
  if (use != PageUse::ordinary) madvise(pages, bytes, use == PageUse::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return static_cast<std::byte*>(pages);
}

void free_pages(std::byte* pages, size_t bytes) {
  munmap(pages, bytes);
}

}  // namespace lowbit::os
