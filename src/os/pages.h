#pragma once

#include <cstddef>

namespace lowbit::os {

enum class PageUse {
  ordinary,
  huge,    ///< All of it will be written, so huge pages are worth having.
  sparse,  ///< Little of it will be written, and it may be larger than the machine's memory.
};

/// Zeroed memory straight from the system, aligned to a page. Null if there is none to be had.
std::byte* allocate_pages(size_t bytes, PageUse use);
void free_pages(std::byte* pages, size_t bytes);

}  // namespace lowbit::os
