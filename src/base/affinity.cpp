#include "base/affinity.h"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#if defined(__linux__)
#include <sched.h>
#endif

namespace lowbit {
namespace {

bool move_to([[maybe_unused]] std::span<const int> cpus) {
#if defined(__linux__)
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int cpu : cpus) CPU_SET(cpu, &wanted);
  return sched_setaffinity(0, sizeof wanted, &wanted) == 0;
#else
  return false;
#endif
}

}  // namespace

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    }
    return cpus;
  }
#endif
  cpus.resize(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

ScopedAffinity::ScopedAffinity(std::span<const int> cpus) {
  if (cpus.empty()) return;
  std::vector<int> allowed = allowed_cpus();
  std::vector<int> wanted(cpus.begin(), cpus.end());
  std::erase_if(wanted, [&](int cpu) { return !std::ranges::binary_search(allowed, cpu); });
  if (!wanted.empty() && move_to(wanted)) before_ = std::move(allowed);
}

ScopedAffinity::~ScopedAffinity() {
  if (!before_.empty()) move_to(before_);
}

}  // namespace lowbit
