#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "base/memory.h"

namespace lowbit {

/// Memory that sequences and snapshots share. It goes back to its pool with its last holder.
using Page = std::shared_ptr<std::byte>;

/// Hands out pages of a few sizes, and keeps those that come back for the next tokens. It must outlive them.
class PagePool {
 public:
  PagePool() = default;
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;

  /// Its contents are left from any earlier use.
  Page take(size_t bytes);
  /// Copy on write: replaces a page that has other holders by a copy.
  void unshare(Page& page, size_t bytes);

  size_t bytes() const { return bytes_; }
  /// The part of `bytes()` that is in use.
  size_t bytes_held() const { return bytes_held_; }

 private:
  struct FreeList {
    std::vector<std::byte*> pages;
    size_t made = 0;
  };

  Arena arena_;
  std::map<size_t, FreeList> free_;  ///< By size.
  size_t bytes_ = 0;
  size_t bytes_held_ = 0;
};

}  // namespace lowbit
