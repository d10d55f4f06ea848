#include "base/hadamard.h"

#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "lab/selftest/random_weights.h"
#include "ops/input_rotation.h"

namespace lowbit {
namespace {

TEST(Hadamard, IsSylvestersMatrixOnBlocksThatDivideTheHead) {
  std::vector<float> values = {1, 2, 3, 4, 0, 0, 0, 2, 8, 0, 0, 0};
  hadamard_rotate(values);
  EXPECT_EQ(values, (std::vector<float>{5, -1, -2, 0, 1, -1, -1, 1, 4, 4, 4, 4}));
}

TEST(Hadamard, EveryBlockSizeHasTheBitsOfPlainButterflies) {
  std::mt19937 random{3};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (size_t block = 1; block <= 4096; block *= 2) {
    std::vector<float> values = random_floats(3 * block, random);
    std::vector<float> expected = values;
    for (size_t half = 1; half < block; half *= 2) {
      const std::vector<float> before = expected;
      for (size_t i = 0; i < before.size(); ++i)
        expected[i] = (i & half) == 0 ? before[i] + before[i + half] : before[i - half] - before[i];
    }
    for (float& value : expected) value *= 1 / std::sqrt(static_cast<float>(block));
    hadamard_rotate(values, block);
    EXPECT_EQ(values, expected) << block;
  }
}

TEST(Hadamard, ARotationMovesHeadsAndThenFlipsSigns) {
  const InputRotation rotation{1, {1, -1, 1, 1, -1, 1}, {1, 2, 0}};
  const std::vector<float> x = {1, 2, 3, 4, 5, 6};
  std::vector<float> y(x.size());
  rotation.apply(x.data(), y.data());
  EXPECT_EQ(y, (std::vector<float>{3, -4, 5, 6, -1, 2}));
}

}  // namespace
}  // namespace lowbit
