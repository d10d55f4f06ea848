#include "os/cpu.h"

#include <cstddef>
#include <string>

#include "os/macos/sysctl.h"

namespace lowbit::os {

#if defined(__x86_64__)

bool request_amx() {
  return false;
}

#else

const CpuFeatures& cpu_features() {
  const auto has = [](const std::string& name) { return sysctl_number("hw.optional.arm.FEAT_" + name) != 0; };
  static const CpuFeatures features{
      .dotprod = has("DotProd"), .i8mm = has("I8MM"), .sme = has("SME"), .sme2 = has("SME2")};
  return features;
}

std::string cpu_name() {
  char name[128] = {};
  size_t size = sizeof name - 1;
  return sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0) == 0 ? name : "arm64";
}

#endif

}  // namespace lowbit::os
