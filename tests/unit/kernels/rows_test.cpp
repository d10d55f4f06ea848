#include <cmath>
#include <numbers>
#include <numeric>

#include "lab/selftest/random_weights.h"
#include "support/errors.h"
#include "unit/kernels/each_isa.h"

namespace lowbit {
namespace {

class Rows : public EachIsa {
 protected:
  /// Runs `kernel(kernels, x, other, count)` in place on rows of awkward lengths. The result must have the portable
  /// bits, be near `exact(x, other, i, count)`, and leave the next element alone.
  template <class Kernel, class Exact>
  void check(float size, const Kernel& kernel, const Exact& exact) {
    std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    for (const size_t count : {2, 6, 16, 18, 46, 64, 1030}) {
      const std::vector<float> x = random_floats(count + 1, random, size);
      const std::vector<float> other = random_floats(count, random);
      std::vector<float> actual = x;
      std::vector<float> portable = x;
      kernel(GetParam().rows(), actual.data(), other.data(), count);
      kernel(isa_named("portable").rows(), portable.data(), other.data(), count);
      EXPECT_TRUE(same_bits(actual, portable)) << count;
      EXPECT_EQ(actual[count], x[count]);
      for (size_t i = 0; i < count; ++i) {
        const double expected = exact(x, other, i, count);
        ASSERT_NEAR(actual[i], expected, 1e-6 * (0.2 + std::abs(expected))) << i << " of " << count;
      }
    }
  }
};
LOWBIT_ON_EACH_ISA(Rows, whole_isas());

using Row = const std::vector<float>&;

TEST_P(Rows, RmsNorm) {
  check(
      3, [](const RowKernels& k, float* x, const float* w, size_t n) { k.rms_norm(x, w, n, 0.25F, x); },
      [](Row x, Row w, size_t i, size_t n) {
        double squares = 0;
        for (size_t j = 0; j < n; ++j) squares += double{x[j]} * x[j];
        return x[i] / std::sqrt(squares / static_cast<double>(n) + 0.25) * w[i];
      });
}

TEST_P(Rows, AddAndScale) {
  check(
      1,
      [](const RowKernels& k, float* x, const float* other, size_t n) {
        k.add(other, n, x);
        k.scale(x, 3, n, x);
      },
      [](Row x, Row other, size_t i, size_t) { return 3.0 * (x[i] + other[i]); });
}

TEST_P(Rows, Gates) {
  for (const float size : {4.0F, 200.0F}) {
    check(
        size, [](const RowKernels& k, float* x, const float* up, size_t n) { k.gate(Gate::silu, up, n, x); },
        [](Row x, Row up, size_t i, size_t) { return x[i] / (1 + std::exp(-double{x[i]})) * up[i]; });
    check(
        size, [](const RowKernels& k, float* x, const float* up, size_t n) { k.gate(Gate::gelu_tanh, up, n, x); },
        [](Row x, Row up, size_t i, size_t) {
          const double v = x[i];
          return v / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) * up[i];
        });
  }
}

TEST_P(Rows, ExactGelu) {
  for (const float size : {4.0F, 200.0F}) {
    check(
        size, [](const RowKernels& k, float* x, const float*, size_t n) { k.activate(Gate::gelu, n, x); },
        [](Row x, Row, size_t i, size_t) { return x[i] * std::erfc(-x[i] / std::numbers::sqrt2) / 2; });
  }
}

TEST_P(Rows, Center) {
  check(
      1, [](const RowKernels& k, float* x, const float*, size_t n) { k.center(x, n, x); },
      [](Row x, Row, size_t i, size_t n) {
        return x[i] - std::accumulate(x.data(), x.data() + n, 0.0) / static_cast<double>(n);
      });
}

TEST_P(Rows, SquaredRelu) {
  check(
      4, [](const RowKernels& k, float* x, const float* up, size_t n) { k.gate(Gate::squared_relu, up, n, x); },
      [](Row x, Row up, size_t i, size_t) { return x[i] > 0 ? double{x[i]} * x[i] * up[i] : 0; });
}

TEST_P(Rows, Rotate) {
  check(
      1,
      [](const RowKernels& k, float* x, const float* angles, size_t n) { k.rotate(angles, angles + n / 2, n / 2, x); },
      [](Row x, Row angles, size_t i, size_t n) {
        const size_t pair = i % (n / 2);
        const double partner = i < n / 2 ? -x[i + n / 2] : x[pair];
        return double{x[i]} * angles[pair] + partner * angles[n / 2 + pair];
      });
}

TEST(Isa, NamesAreCheckedAgainstTheCpu) {
  EXPECT_EQ(isa_named("PORTABLE").name, "portable");
  EXPECT_EQ(&isa_named(""), available_isas().back());
  EXPECT_NE(error_of([] { isa_named("mmx"); }).find("'mmx'; choose one of portable"), std::string::npos);
}

}  // namespace
}  // namespace lowbit
