#include "base/core_classes.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <string>
#include <tuple>

#if defined(__APPLE__)
#include <sys/sysctl.h>
#endif

#include "base/affinity.h"
#include "base/cpu_budget.h"

namespace lowbit {
namespace {

/// A core with at least this fraction of another's speed is in the same class. Favoured cores, and the dies of one CPU,
/// differ by up to a tenth.
constexpr double kSameClass = 0.85;

struct RatedCpu {
  int cpu;
  bool is_atom;
  double speed;
};

/// Parses a file that holds a list such as "0-3,8".
std::set<int> read_cpu_list(const std::filesystem::path& file) {
  std::set<int> cpus;
  std::ifstream list(file);
  for (int first = 0; list >> first; list.ignore()) {
    int last = first;
    if (list.peek() == '-') list.ignore() >> last;
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

/// Each CPU's figure in `file`, or nothing unless all have one and some differ.
std::vector<double> read_speeds(const std::filesystem::path& root, std::span<const int> cpus, const char* file) {
  std::vector<double> speeds;
  for (const int cpu : cpus) {
    double speed = 0;
    std::ifstream(root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)) / file) >> speed;
    if (speed <= 0) return {};
    speeds.push_back(speed);
  }
  return std::set(speeds.begin(), speeds.end()).size() > 1 ? speeds : std::vector<double>();
}

std::vector<RatedCpu> fastest_first(const std::filesystem::path& root, std::span<const int> cpus) {
  // `cpu_capacity` also reflects the work per cycle, but on x86 it is often equal for all cores.
  std::vector<double> speeds = read_speeds(root, cpus, "cpu_capacity");
  if (speeds.empty()) speeds = read_speeds(root, cpus, "cpufreq/cpuinfo_max_freq");
  speeds.resize(cpus.size());
  const std::set<int> atoms = read_cpu_list(root / "sys/devices/cpu_atom/cpus");
  std::vector<RatedCpu> rated(cpus.size());
  for (size_t i = 0; i < cpus.size(); ++i) rated[i] = {cpus[i], atoms.contains(cpus[i]), speeds[i]};
  std::ranges::sort(rated, {}, [](const RatedCpu& one) { return std::tuple(one.is_atom, -one.speed); });
  return rated;
}

#if defined(__APPLE__)
/// The value of a sysctl, or 0 if it does not exist.
int sysctl_number(const std::string& name) {
  int number = 0;
  size_t size = sizeof number;
  return sysctlbyname(name.c_str(), &number, &size, nullptr, 0) == 0 ? number : 0;
}
#endif

}  // namespace

std::vector<CoreClass> classify_cores(const std::filesystem::path& root, std::span<const int> cpus) {
  std::vector<CoreClass> classes;
  RatedCpu leader{};
  for (const RatedCpu& next : fastest_first(root, cpus)) {
    if (classes.empty() || next.is_atom != leader.is_atom || next.speed < kSameClass * leader.speed) {
      classes.emplace_back();
      leader = next;
    }
    classes.back().cpus.push_back(next.cpu);
  }
  for (CoreClass& one : classes) {
    std::ranges::sort(one.cpus);
    one.cores = count_cores(root, one.cpus);
  }
  return classes;
}

std::vector<CoreClass> core_classes() {
#if defined(__APPLE__)
  std::vector<CoreClass> levels;
  for (int level = 0; level < sysctl_number("hw.nperflevels"); ++level) {
    levels.push_back({sysctl_number("hw.perflevel" + std::to_string(level) + ".physicalcpu"), {}});
  }
  if (levels.empty()) levels.push_back({sysctl_number("hw.physicalcpu"), {}});
  return levels;
#else
  return classify_cores("/", allowed_cpus());
#endif
}

}  // namespace lowbit
