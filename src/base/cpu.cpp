#include "base/cpu.h"

#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace lowbit {

#if defined(__x86_64__)

namespace {

struct Leaf {
  uint32_t eax, ebx, ecx, edx;
};

Leaf cpuid(uint32_t leaf) {
  Leaf result{};
  __get_cpuid_count(leaf, 0, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

bool has_all(uint32_t bits, uint32_t wanted) {
  return (bits & wanted) == wanted;
}

CpuFeatures detect_features() {
  if (!has_all(cpuid(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return {};
  // A feature bit is not permission: the operating system must also save the wider registers.
  uint32_t saved_state = 0;
  asm volatile("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xE6;

  const Leaf extended = cpuid(7);
  CpuFeatures features;
  features.avx2 = has_all(saved_state, kYmmState) && has_all(extended.ebx, bit_AVX2);
  features.avx512 = features.avx2 && has_all(saved_state, kZmmState) &&
                    has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  features.avx512_vnni = features.avx512 && has_all(extended.ecx, bit_AVX512VNNI);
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
  return {.dotprod = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0};
}

}  // namespace

std::string cpu_name() {
  return "aarch64";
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

}  // namespace lowbit
