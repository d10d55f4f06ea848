#pragma once

#include <algorithm>
#include <vector>

#include "base/float_mode.h"
#include "lab/selftest/kernel_checks.h"

namespace lowbit {

/// Checks every kernel against its portable reference (twin). A Trial is constructed from the reference, and its
/// `fault_of` compares another kernel with it. For its type `Kernel` it also has the static functions
/// `kernels_of(isa)`, `name_of(kernel)`, `are_twins(a, b)` and `are_same(a, b)`.
template <class Trial>
std::vector<Check> check_against_reference(IsaList isas, ThreadPool& pool) {
  using Kernel = typename Trial::Kernel;
  const auto& portable = Trial::kernels_of(isa_named("portable"));
  std::vector<Check> checks;
  std::vector<Kernel> kernels;
  std::vector<std::vector<size_t>> checks_by_twin(portable.size());
  for (const Isa* isa : isas) {
    for (const Kernel& kernel : Trial::kernels_of(*isa)) {
      const auto is_same = [&](const Kernel& other) {
        return Trial::are_twins(kernel, other) && Trial::are_same(kernel, other);
      };
      const auto twin =
          std::ranges::find_if(portable, [&](const Kernel& other) { return Trial::are_twins(kernel, other); });
      const bool has_twin = twin != portable.end();
      if ((has_twin && is_same(*twin)) || std::ranges::any_of(kernels, is_same)) continue;
      if (has_twin) checks_by_twin[twin - portable.begin()].push_back(checks.size());
      checks.push_back({isa->name, Trial::name_of(kernel), has_twin ? "" : "no portable kernel computes the same"});
      kernels.push_back(kernel);
    }
  }

  const StandardFloatMode mode;
  pool.for_each(portable.size(), [&](size_t twin, int /*worker*/) {
    if (checks_by_twin[twin].empty()) return;
    Trial trial(portable[twin]);
    for (const size_t index : checks_by_twin[twin]) checks[index].fault = trial.fault_of(kernels[index]);
  });
  return checks;
}

}  // namespace lowbit
