#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include <gtest/gtest.h>

#define LOWBIT_LANES 4
#include "kernels/generic/software_fma.h"

namespace lowbit {
namespace {

/// glibc's fma is exact, with or without the instruction.
void expect_exact_fma(float a, float b, float c) {
  const float actual = software_fma(splat(a), splat(b), splat(c))[3];
  const float expected = std::fma(a, b, c);
  if (std::isnan(expected) && std::isnan(actual)) return;
  ASSERT_EQ(std::bit_cast<uint32_t>(actual), std::bit_cast<uint32_t>(expected))
      << std::hexfloat << a << " * " << b << " + " << c;
}

TEST(SoftwareFma, IsExactOnSpecialValues) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values = {0, 1, 0.5F, 3, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()};
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  for (const float a : values) {
    for (const float b : values) {
      for (const float c : values) expect_exact_fma(a, b, c);
    }
  }
}

/// Products of 13-bit numbers often lie halfway between two floats, where an addend too small for a double decides.
TEST(SoftwareFma, IsExactWhereRoundingTwiceIsNot) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must come again.
  const auto number = [&](int least_exponent, unsigned exponents) {
    const float magnitude =
        std::ldexp(static_cast<float>(random() % 8192), least_exponent + static_cast<int>(random() % exponents));
    return random() % 2 == 0 ? magnitude : -magnitude;
  };
  int twice_rounded_errors = 0;
  for (int trial = 0; trial < 50'000 && !HasFailure(); ++trial) {
    const float a = number(-90, 120);
    const float b = number(-90, 120);
    const float c = number(-149, 200);
    expect_exact_fma(a, b, c);
    twice_rounded_errors += int{static_cast<float>(double{a} * b + c) != std::fma(a, b, c)};
  }
  EXPECT_GT(twice_rounded_errors, 100);
}

}  // namespace
}  // namespace lowbit
