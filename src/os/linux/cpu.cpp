#include "os/cpu.h"

#include <string>

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace lowbit::os {

#if defined(__x86_64__)

bool request_amx() {
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which older headers lack.
  constexpr long kRequestPermission = 0x1023;
  constexpr long kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

#elif defined(__aarch64__)

const CpuFeatures& cpu_features() {
  // The bits of <asm/hwcap.h>, whose older copies lack some.
  const auto has = [](unsigned long word, int bit) { return (getauxval(word) >> bit & 1) != 0; };
  static const CpuFeatures features{
      .dotprod = has(AT_HWCAP, 20), .i8mm = has(AT_HWCAP2, 13), .sme = has(AT_HWCAP2, 23), .sme2 = has(AT_HWCAP2, 37)};
  return features;
}

std::string cpu_name() {
  return "aarch64";
}

#else

const CpuFeatures& cpu_features() {
  static const CpuFeatures none;
  return none;
}

std::string cpu_name() {
  return "unknown";
}

#endif

}  // namespace lowbit::os
