#include "eval/statistics.h"

#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "base/error.h"

namespace lowbit {
namespace {

TEST(Statistics, MarginsFollowThePublishedTableOfStudentsT) {
  const std::pair<size_t, double> table[] = {{1, 12.706}, {2, 4.303},  {3, 3.182},
                                             {10, 2.228}, {29, 2.045}, {1000, 1.962}};
  for (const auto& [degrees, critical] : table) {
    std::vector<double> sample(degrees + 1);
    sample[0] = 1;
    const Estimate estimate = estimate_mean(sample);
    EXPECT_NEAR(estimate.margin / estimate.standard_error, critical, 5e-4) << degrees;
  }
}

// The hours of sleep in Student's paper of 1908, which R's t.test gives as an example.
TEST(Statistics, PairsStudentsSleepData) {
  const std::vector first = {0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0};
  const std::vector second = {1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4};
  const Estimate difference = estimate_paired_difference(first, second);
  EXPECT_NEAR(difference.mean, -1.58, 1e-12);
  EXPECT_NEAR(difference.low(), -2.4598858, 1e-7);
  EXPECT_NEAR(difference.high(), -0.7001142, 1e-7);
  EXPECT_TRUE(difference.excludes_zero());
  EXPECT_FALSE(estimate_mean(first).excludes_zero());
  EXPECT_FALSE(estimate_paired_difference(first, first).excludes_zero());
}

TEST(Statistics, TooFewValuesShowNothing) {
  const std::vector one = {3.0};
  EXPECT_EQ(estimate_mean(one).mean, 3);
  EXPECT_TRUE(std::isinf(estimate_mean(one).standard_error));
  EXPECT_FALSE(estimate_mean(one).excludes_zero());
  EXPECT_THROW(estimate_mean({}), Error);
  EXPECT_THROW(estimate_paired_difference(one, {}), Error);
}

}  // namespace
}  // namespace lowbit
