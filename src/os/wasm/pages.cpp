#include "os/pages.h"

#include <cstddef>
#include <cstdlib>
#include <cstring>

namespace lowbit::os {

/// WebAssembly has one heap, which never shrinks, so every page takes room.
std::byte* allocate_pages(size_t bytes, PageUse use) {
  constexpr size_t kAlignment = 4096;
  void* pages = nullptr;
  if (use == PageUse::sparse || posix_memalign(&pages, kAlignment, bytes) != 0) return nullptr;
  return static_cast<std::byte*>(std::memset(pages, 0, bytes));
}

void free_pages(std::byte* pages, size_t /*bytes*/) {
  std::free(pages);
}

}  // namespace lowbit::os
