#include "os/memory.h"

#include <cstdint>
#include <optional>

#include <mach/mach.h>
#include <malloc/malloc.h>

#include "os/macos/sysctl.h"

namespace lowbit::os {

/// macOS compresses and swaps other programs' memory to make room, so only what it cannot move is counted as taken.
std::optional<MemoryRoom> memory_room() {
  static const mach_port_t host = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) != KERN_SUCCESS) {
    return std::nullopt;
  }
  const uint64_t immovable = (uint64_t{pages.wire_count} + pages.compressor_page_count) * sysctl_number("hw.pagesize");
  const uint64_t taken = immovable + memory_use().anonymous;
  return MemoryRoom{static_cast<double>(sysctl_number("hw.memsize")) - static_cast<double>(taken), "on this machine"};
}

std::optional<MemoryRoom> address_room() {
  return std::nullopt;
}

MemoryUse memory_use() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  if (task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count) != KERN_SUCCESS)
    return {};
  return {.peak = info.resident_size_peak, .anonymous = info.internal};
}

void keep_allocator_from_hoarding() {}

void return_free_pages() {
  malloc_zone_pressure_relief(nullptr, 0);
}

}  // namespace lowbit::os
