#pragma once

#include <bit>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "kernels/isa.h"

namespace lowbit {

#if defined(LOWBIT_WIDE_TILINGS)
extern const KernelSet kWidePairsKernels;
extern const KernelSet kWideLanesKernels;
#endif

/// This build's instruction sets and, if they were built, portable stand-ins for the tilings of AVX-512.
inline std::vector<Isa> isas_to_test() {
  std::vector<Isa> isas(built_isas().begin(), built_isas().end());
#if defined(LOWBIT_WIDE_TILINGS)
  isas.emplace_back("avx512_stand_in", true, kWidePairsKernels);
  isas.emplace_back("avx512vnni_stand_in", true, kWideLanesKernels);
#endif
  return isas;
}

class EachIsa : public testing::TestWithParam<Isa> {
 protected:
  void SetUp() override {
    if (!GetParam().is_supported()) GTEST_SKIP() << "this CPU cannot run " << GetParam().name;
  }
};

#define LOWBIT_ON_EACH_ISA(Suite)                                        \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(isas_to_test()), \
                           [](const auto& test) { return std::string(test.param.name); })

inline testing::AssertionResult same_bits(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::bit_cast<uint32_t>(actual[i]) != std::bit_cast<uint32_t>(expected[i])) {
      return testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace lowbit
