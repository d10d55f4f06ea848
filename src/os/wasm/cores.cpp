#include "os/cores.h"

#include <optional>
#include <span>
#include <vector>

#include <emscripten/threading.h>

namespace lowbit::os {

/// A browser tells only how many logical CPUs there are.
std::vector<CoreClass> core_classes() {
  return {{emscripten_has_threading_support() != 0 ? emscripten_num_logical_cores() : 1, {}}};
}

std::optional<double> cpu_quota() {
  return std::nullopt;
}

std::vector<int> allowed_cpus() {
  return {};
}

bool set_allowed_cpus(std::span<const int> /*cpus*/) {
  return false;
}

}  // namespace lowbit::os
