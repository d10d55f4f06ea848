#include "ops/state/page_pool.h"

#include <algorithm>
#include <utility>

namespace lowbit {

Page PagePool::take(size_t bytes) {
  FreeList& list = free_[bytes];
  if (list.pages.empty()) {
    // With room for every page, giving one back cannot fail.
    if (list.pages.capacity() == list.made) list.pages.reserve(2 * list.made + 1);
    list.pages.push_back(arena_.allocate(bytes).data());
    ++list.made;
    bytes_ += bytes;
  }
  std::byte* memory = list.pages.back();
  list.pages.pop_back();
  bytes_held_ += bytes;
  return {memory, [this, &list, bytes](std::byte* page) {
            list.pages.push_back(page);
            bytes_held_ -= bytes;
          }};
}

void PagePool::unshare(Page& page, size_t bytes) {
  if (page.use_count() == 1) return;
  Page copy = take(bytes);
  std::copy_n(page.get(), bytes, copy.get());
  page = std::move(copy);
}

}  // namespace lowbit
