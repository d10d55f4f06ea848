#include "lab/eval/statistics.h"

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

TEST(Statistics, TheSignTestCountsOnlyThePairsThatDiffer) {
  const auto p = [](size_t wins, size_t losses) {
    std::vector<double> differences(200);
    differences.insert(differences.end(), wins, 1);
    differences.insert(differences.end(), losses, -1);
    return sign_test(differences, std::vector<double>(differences.size()));
  };
  EXPECT_NEAR(p(4, 0), 2.0 / 16, 1e-12);
  EXPECT_NEAR(p(2, 8), 2.0 * (1 + 10 + 45) / 1024, 1e-12);
  EXPECT_EQ(p(0, 0), 1);
  // Two standard deviations, after the correction for continuity.
  EXPECT_NEAR(p(5101, 4900), 0.0455, 1e-4);
}

TEST(Statistics, WilsonsEndsAreWhereTheScoreTestStartsToReject) {
  std::vector<double> sample(20);
  EXPECT_NEAR(wilson_interval(sample).low, 0, 1e-15);
  EXPECT_NEAR(wilson_interval(sample).high, 3.8415 / (20 + 3.8415), 1e-5);
  sample[0] = sample[1] = sample[2] = 1;
  const auto score = [](double share) { return (0.15 - share) / std::sqrt(share * (1 - share) / 20); };
  EXPECT_NEAR(score(wilson_interval(sample).low), 1.96, 1e-4);
  EXPECT_NEAR(score(wilson_interval(sample).high), -1.96, 1e-4);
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
