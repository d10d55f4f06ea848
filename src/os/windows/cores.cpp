#include "os/cores.h"

#include <bit>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "os/windows/win32.h"

namespace lowbit::os {
namespace {

/// Logical CPUs are numbered 64 to a processor group. A thread is pinned within one group.
constexpr int kGroupCpus = 64;

void add_cpus(WORD group, KAFFINITY mask, std::vector<int>& cpus) {
  for (; mask != 0; mask &= mask - 1) cpus.push_back(group * kGroupCpus + std::countr_zero(mask));
}

}  // namespace

std::vector<CoreClass> core_classes() {
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD size = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &size);
  std::vector<std::byte> records(size);
  if (GetLogicalProcessorInformationEx(RelationProcessorCore, reinterpret_cast<Record*>(records.data()), &size) == 0) {
    return {{static_cast<int>(std::thread::hardware_concurrency()), {}}};
  }
  GROUP_AFFINITY own{};
  const bool has_one_group =
      GetActiveProcessorGroupCount() == 1 && GetThreadGroupAffinity(GetCurrentThread(), &own) != 0;
  // A higher efficiency class is a faster core.
  std::map<BYTE, CoreClass, std::greater<>> by_speed;
  for (DWORD at = 0; at < size; at += reinterpret_cast<const Record&>(records[at]).Size) {
    const PROCESSOR_RELATIONSHIP& core = reinterpret_cast<const Record&>(records[at]).Processor;
    const KAFFINITY mask = core.GroupMask[0].Mask & (has_one_group ? own.Mask : ~KAFFINITY{0});
    if (mask == 0) continue;
    // MinGW's header lacks the name of the second byte, EfficiencyClass.
    CoreClass& found = by_speed[reinterpret_cast<const BYTE*>(&core)[1]];
    ++found.cores;
    if (has_one_group) add_cpus(own.Group, mask, found.cpus);
  }
  std::vector<CoreClass> classes;
  classes.reserve(by_speed.size());
  for (const auto& [efficiency, found] : by_speed) classes.push_back(found);
  return classes;
}

std::optional<double> cpu_quota() {
  return std::nullopt;
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  GROUP_AFFINITY own{};
  if (GetThreadGroupAffinity(GetCurrentThread(), &own) != 0) add_cpus(own.Group, own.Mask, cpus);
  return cpus;
}

bool set_allowed_cpus(std::span<const int> cpus) {
  GROUP_AFFINITY wanted{};
  for (const int cpu : cpus) {
    wanted.Group = static_cast<WORD>(cpu / kGroupCpus);
    wanted.Mask |= KAFFINITY{1} << cpu % kGroupCpus;
  }
  return SetThreadGroupAffinity(GetCurrentThread(), &wanted, nullptr) != 0;
}

}  // namespace lowbit::os
