#include "os/cpu.h"

#include <string>

namespace lowbit::os {

/// A module with an instruction that the engine lacks does not load, so there is nothing to detect from within.
const CpuFeatures& cpu_features() {
  static const CpuFeatures none;
  return none;
}

std::string cpu_name() {
  return "WebAssembly";
}

}  // namespace lowbit::os
