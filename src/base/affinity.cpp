#include "base/affinity.h"

#include <algorithm>
#include <utility>

#include "os/cores.h"

namespace lowbit {

ScopedAffinity::ScopedAffinity(std::span<const int> cpus) {
  if (cpus.empty()) return;
  std::vector<int> allowed = os::allowed_cpus();
  std::vector<int> wanted(cpus.begin(), cpus.end());
  std::erase_if(wanted, [&](int cpu) { return !std::ranges::binary_search(allowed, cpu); });
  if (!wanted.empty() && os::set_allowed_cpus(wanted)) before_ = std::move(allowed);
}

ScopedAffinity::~ScopedAffinity() {
  if (!before_.empty()) os::set_allowed_cpus(before_);
}

}  // namespace lowbit
