#include "lab/eval/memory_use.h"

#include <fstream>
#include <string>

#if defined(__APPLE__)
#include <mach/mach.h>
#endif

namespace lowbit {

#if defined(__APPLE__)

MemoryUse memory_use() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  if (task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count) != KERN_SUCCESS)
    return {};
  return {.peak = info.resident_size_peak, .anonymous = info.internal};
}

#else

MemoryUse memory_use() {
  MemoryUse use;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    const auto bytes = [&] { return std::stoull(line.substr(line.find(':') + 1)) * 1024; };
    if (line.starts_with("VmHWM:")) use.peak = bytes();
    if (line.starts_with("RssAnon:")) use.anonymous = bytes();
  }
  return use;
}

#endif

}  // namespace lowbit
