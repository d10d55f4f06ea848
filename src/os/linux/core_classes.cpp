#include "os/linux/core_classes.h"

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <set>
#include <string>
#include <tuple>

namespace lowbit::os {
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

}  // namespace

int count_cores(const std::filesystem::path& root, std::span<const int> cpus) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    const std::string name = "cpu" + std::to_string(cpu);
    std::string siblings;
    std::ifstream(root / "sys/devices/system/cpu" / name / "topology/thread_siblings_list") >> siblings;
    cores.insert(siblings.empty() ? name : siblings);
  }
  return static_cast<int>(cores.size());
}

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

}  // namespace lowbit::os
