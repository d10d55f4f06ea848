#include "os/cores.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include <sched.h>

#include "os/linux/control_groups.h"
#include "os/linux/core_classes.h"

namespace lowbit::os {

std::vector<CoreClass> core_classes() {
  return classify_cores("/", allowed_cpus());
}

std::optional<double> cpu_quota() {
  return cgroup_cpu_quota("/");
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    cpus.resize(std::max(1U, std::thread::hardware_concurrency()));
    std::iota(cpus.begin(), cpus.end(), 0);
    return cpus;
  }
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

bool set_allowed_cpus(std::span<const int> cpus) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int cpu : cpus) CPU_SET(cpu, &wanted);
  return sched_setaffinity(0, sizeof wanted, &wanted) == 0;
}

}  // namespace lowbit::os
