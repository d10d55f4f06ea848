#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lowbit::os {

/// How much more memory this process can take. Bytes are doubles, since an absurd request may overflow any integer.
struct MemoryRoom {
  double bytes;
  /// What sets it, as in "under the control group's limit".
  std::string_view bound;
};

/// For pages that are written. Caches that the system can drop count as room. Nothing where the system does not say.
std::optional<MemoryRoom> memory_room();
/// For pages that are allocated, even if they are never touched. Nothing without such a limit.
std::optional<MemoryRoom> address_room();

/// This process's resident memory in bytes. A figure that the system does not give is 0.
struct MemoryUse {
  uint64_t peak = 0;
  uint64_t anonymous = 0;  ///< The current memory that is not file-backed.
};

MemoryUse memory_use();

/// For a program that runs for long: freed memory that the allocator keeps still counts against the limits above.
void keep_allocator_from_hoarding();
/// Hands the allocator's free pages back to the system. It walks the whole heap.
void return_free_pages();

}  // namespace lowbit::os
