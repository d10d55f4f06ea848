#include "base/cpu.h"

#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace lowbit {

#if defined(__x86_64__)

namespace {

struct Leaf {
  uint32_t eax, ebx, ecx, edx;
};

Leaf cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Leaf result{};
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

bool has_all(uint32_t bits, uint32_t wanted) {
  return (bits & wanted) == wanted;
}

CpuFeatures detect_features() {
  if (!has_all(cpuid(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return {};
  // A feature bit is not enough: the operating system must also save the wider registers.
  uint32_t saved_state = 0;
  asm volatile("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xE6;
  constexpr uint32_t kTileState = 0x60000;
  // gcc and clang have different names for these.
  constexpr uint32_t kAmxTileAndInt8 = 3U << 24;

  const Leaf extended = cpuid(7);
  CpuFeatures features;
  features.avx2 = has_all(saved_state, kYmmState) && has_all(extended.ebx, bit_AVX2);
  // eax is the number of the leaf's last subleaf.
  features.avx_vnni = features.avx2 && extended.eax >= 1 && has_all(cpuid(7, 1).eax, bit_AVXVNNI);
  features.avx512 = features.avx2 && has_all(saved_state, kZmmState) &&
                    has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  features.avx512_vnni = features.avx512 && has_all(extended.ecx, bit_AVX512VNNI);
  features.amx = features.avx512_vnni && has_all(saved_state, kTileState) && has_all(extended.edx, kAmxTileAndInt8);
  return features;
}

}  // namespace

std::string cpu_name() {
  const Leaf brand[4] = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), {}};
  const std::string padded = reinterpret_cast<const char*>(brand);
  const size_t first = padded.find_first_not_of(' ');
  return first == std::string::npos ? "x86-64" : padded.substr(first, padded.find_last_not_of(' ') + 1 - first);
}

#elif defined(__aarch64__) && defined(__linux__)

namespace {

CpuFeatures detect_features() {
  // The bits of <asm/hwcap.h>, whose older copies lack some.
  const auto has = [](unsigned long word, int bit) { return (getauxval(word) >> bit & 1) != 0; };
  return {
      .dotprod = has(AT_HWCAP, 20), .i8mm = has(AT_HWCAP2, 13), .sme = has(AT_HWCAP2, 23), .sme2 = has(AT_HWCAP2, 37)};
}

}  // namespace

std::string cpu_name() {
  return "aarch64";
}

#elif defined(__aarch64__) && defined(__APPLE__)

namespace {

bool has_feature(const char* name) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}

CpuFeatures detect_features() {
  return {.dotprod = has_feature("hw.optional.arm.FEAT_DotProd"),
          .i8mm = has_feature("hw.optional.arm.FEAT_I8MM"),
          .sme = has_feature("hw.optional.arm.FEAT_SME"),
          .sme2 = has_feature("hw.optional.arm.FEAT_SME2")};
}

}  // namespace

std::string cpu_name() {
  char name[128] = {};
  size_t size = sizeof name - 1;
  return sysctlbyname("machdep.cpu.brand_string", name, &size, nullptr, 0) == 0 ? name : "arm64";
}

#else

namespace {

CpuFeatures detect_features() {
  return {};
}

}  // namespace

std::string cpu_name() {
  return "unknown";
}

#endif

const CpuFeatures& cpu_features() {
  static const CpuFeatures features = detect_features();
  return features;
}

bool request_amx() {
#if defined(__x86_64__) && defined(__linux__)
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which older headers lack.
  constexpr long kRequestPermission = 0x1023;
  constexpr long kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace lowbit
