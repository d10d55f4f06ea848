// An x86 CPU describes itself, on any system. Other CPUs are described by their port.
#if defined(__x86_64__)

#include <cstddef>
#include <cstdint>
#include <string>

#include <cpuid.h>

#include "os/cpu.h"

namespace lowbit::os {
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

const CpuFeatures& cpu_features() {
  static const CpuFeatures features = detect_features();
  return features;
}

}  // namespace lowbit::os

#endif
