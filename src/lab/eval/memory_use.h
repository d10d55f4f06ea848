#pragma once

#include <cstddef>

namespace lowbit {

/// This process's resident memory in bytes. A figure that the system does not give is 0.
struct MemoryUse {
  size_t peak = 0;
  size_t anonymous = 0;  ///< The current memory that is not file-backed.
};

MemoryUse memory_use();

}  // namespace lowbit
