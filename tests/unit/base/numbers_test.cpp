#include <cmath>

#include <gtest/gtest.h>

#include "base/exact_math.h"
#include "base/float16.h"

namespace lowbit {
namespace {

TEST(ExactMath, AgreesWithTheCLibrary) {
  for (int step = -7000; step <= 7000; ++step) {
    const double x = step * 0.0997;
    ASSERT_NEAR(exact::exp(x) / std::exp(x), 1, 1e-15) << x;
    ASSERT_NEAR(exact::log(std::exp(x)), std::log(std::exp(x)), 1e-15 * (1 + std::abs(x))) << x;
    for (const double angle : {x, x * 24001}) {
      ASSERT_NEAR(exact::sincos(angle).sin, std::sin(angle), 1e-15) << angle;
      ASSERT_NEAR(exact::sincos(angle).cos, std::cos(angle), 1e-15) << angle;
    }
  }
}

TEST(Float16, DecodesEveryValueAndRoundsTiesToEven) {
  for (uint16_t half = 0; half < 0x7BFF; ++half) {
    const int exponent = half >> 10;
    const float value = f16_to_f32(half);
    ASSERT_EQ(value, std::ldexp((exponent == 0 ? 0 : 1024) + (half & 1023), std::max(exponent, 1) - 25));
    ASSERT_EQ(f32_to_f16(-value), half | 0x8000);
    const float tie = (value + f16_to_f32(half + 1)) / 2;
    ASSERT_EQ(f32_to_f16(tie), half + half % 2);
    ASSERT_EQ(f32_to_f16(std::nextafter(tie, 0.0F)), half);
    ASSERT_EQ(f32_to_f16(std::nextafter(tie, 1e9F)), half + 1);
  }
  EXPECT_EQ(f32_to_f16(65519), 0x7BFF);
  EXPECT_TRUE(std::isinf(f16_to_f32(f32_to_f16(65520))));
  EXPECT_TRUE(std::isnan(f16_to_f32(f32_to_f16(std::nanf("")))));
}

}  // namespace
}  // namespace lowbit
