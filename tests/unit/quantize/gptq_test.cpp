#include "lab/quantize/gptq.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "lab/quantize/elimination.h"
#include "lab/quantize/levels.h"

namespace lowbit {
namespace {

using Doubles = std::vector<std::vector<double>>;

class Quantizing : public testing::Test {
 protected:
  /// More than one panel of the factorization, and no multiple of anything.
  static constexpr size_t kInputs = 77;

  /// Each column takes after the one before it.
  Floats correlated(size_t rows) {
    Floats x(rows, kInputs);
    for (size_t row = 0; row < rows; ++row) {
      float value = 0;
      std::generate_n(x[row], kInputs,
                      [&] { return value = 0.8F * value + static_cast<float>(random_() % 2001) / 1000 - 1; });
    }
    return x;
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  ThreadPool pool_{2};
  ComputeContext processor_{isa_named(""), pool_};
};

// min(i, j) + 1 is L Lᵀ with ones all over L's triangle, and its inverse takes second differences.
TEST_F(Quantizing, FactorsAndSolvesAKnownMatrix) {
  const Floats h(kInputs, kInputs);
  const Floats x(kInputs, kInputs);
  for (size_t i = 0; i < kInputs; ++i) {
    for (size_t j = 0; j < kInputs; ++j) h[i][j] = 4 * static_cast<float>(std::min(i, j) + 1);
    x[i][i] = 4;
  }
  ASSERT_TRUE(factor_in_place(h, processor_));
  solve_in_place(h, x, processor_.float_kernel);
  for (size_t i = 0; i < kInputs; ++i) {
    for (size_t j = 0; j < kInputs; ++j) {
      ASSERT_EQ(h[i][j], j < i ? 1 : 4) << i << ' ' << j;
      const float diagonal = i + 1 < kInputs ? 2 : 1;
      const float beside = i + 1 == j || j + 1 == i ? -1 : 0;
      ASSERT_EQ(x[i][j], i == j ? diagonal : beside) << i << ' ' << j;
    }
  }
}

TEST_F(Quantizing, RefusesToFactorASingularMatrix) {
  const Floats x = correlated(3);
  EXPECT_FALSE(factor_in_place(transposed_product(x, x, processor_), processor_));
}

/// By Gauss-Jordan elimination.
Doubles inverse_of(Doubles a) {
  for (size_t k = 0; k < a.size(); ++k) {
    const double pivot = std::exchange(a[k][k], 1);
    for (double& value : a[k]) value /= pivot;
    for (size_t i = 0; i < a.size(); ++i) {
      if (i == k) continue;
      const double factor = std::exchange(a[i][k], 0);
      for (size_t j = 0; j < a.size(); ++j) a[i][j] -= factor * a[k][j];
    }
  }
  return a;
}

/// Rounds a weight to int4, spreads its error by the inverse Hessian, and strikes it out of that inverse.
std::vector<double> textbook_gptq(std::vector<double> weights, Doubles inverse, const std::vector<size_t>& order,
                                  double scale) {
  std::vector<double> rounded(weights.size());
  for (const size_t q : order) {
    rounded[q] = std::clamp(std::round(weights[q] / scale), -7.0, 7.0) * scale;
    const std::vector<double> line = inverse[q];
    const double error = (weights[q] - rounded[q]) / line[q];
    for (size_t i = 0; i < line.size(); ++i) {
      weights[i] -= error * line[i];
      for (size_t j = 0; j < line.size(); ++j) inverse[i][j] -= line[i] * line[j] / line[q];
    }
  }
  return rounded;
}

TEST_F(Quantizing, GptqRoundsAsTheTextbookLoopDoes) {
  const Floats x = correlated(500);
  const Floats hessian = transposed_product(x, x, processor_);
  const Floats weights = correlated(4);
  const Format& format = format_named("int4");
  const size_t row_bytes = format.bytes_for(kInputs);
  std::vector<std::byte> rows(weights.rows * row_bytes);
  Gptq(hessian, x.rows, processor_).quantize(weights, {&format}, rows);

  std::vector<size_t> order(kInputs);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return -hessian[i][i]; });
  const double median = hessian[order[kInputs / 2]][order[kInputs / 2]];
  Doubles damped;
  for (size_t i = 0; i < kInputs; ++i) {
    damped.emplace_back(hessian[i], hessian[i] + kInputs);
    damped[i][i] += (0.01 + 0.3 * kInputs / static_cast<double>(x.rows)) * (damped[i][i] + 0.1 * median);
  }
  const Doubles inverse = inverse_of(damped);

  size_t moved = 0;
  for (size_t row = 0; row < weights.rows; ++row) {
    float scale = 0;
    std::memcpy(&scale, &rows[row * row_bytes], sizeof scale);
    std::vector<float> actual(kInputs);
    format.decode(&rows[row * row_bytes], kInputs, actual.data());
    const std::vector<double> expected = textbook_gptq({weights[row], weights[row] + kInputs}, inverse, order, scale);
    for (size_t i = 0; i < kInputs; ++i) {
      ASSERT_FLOAT_EQ(actual[i], static_cast<float>(expected[i])) << row << ' ' << i;
      moved += std::abs(actual[i] - weights[row][i]) > scale / 2 ? 1 : 0;
    }
  }
  EXPECT_GT(moved, 20U) << "rounding to nearest would pass too";
}

TEST(Levels, AreSymmetricForPlainIntegersEvenInGgufsTypes) {
  const std::pair<const char*, float> lowest[] = {{"int4", -7},       {"int4-g32", -7}, {"int4-g64", -7},
                                                  {"int8-g32", -127}, {"hif4", -7},     {"q4_0", -8}};
  for (const auto& [name, value] : lowest) EXPECT_EQ(Levels(format_named(name)).lowest(), value) << name;
}

}  // namespace
}  // namespace lowbit
