#include "os/memory.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#include <emscripten/heap.h>
#include <malloc.h>

namespace lowbit::os {

std::optional<MemoryRoom> memory_room() {
  return MemoryRoom{static_cast<double>(emscripten_get_heap_max()) - static_cast<double>(memory_use().anonymous),
                    "in WebAssembly's 4 GB"};
}

std::optional<MemoryRoom> address_room() {
  return std::nullopt;
}

MemoryUse memory_use() {
  return {.peak = emscripten_get_heap_size(), .anonymous = static_cast<uint64_t>(mallinfo().uordblks)};
}

void keep_allocator_from_hoarding() {}

void return_free_pages() {}

}  // namespace lowbit::os
