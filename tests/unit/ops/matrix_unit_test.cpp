#include <atomic>

#include <gtest/gtest.h>

#include "formats/catalog.h"
#include "lab/selftest/random_weights.h"
#include "ops/multiplier.h"

namespace lowbit {
namespace {

/// The portable kernels, and a made-up matrix unit that runs those of Q4_0 and counts its outputs.
class SharedUnit : public testing::Test {
 protected:
  static constexpr size_t kOutputs = 1000;
  static constexpr size_t kInputs = 256;

  static const MatmulKernel& vector_kernel() {
    const Layout layout = layout_for(isa_named("portable"), encodings::kInt4);
    return *std::ranges::find(isa_named("portable").matmuls(), layout, &MatmulKernel::layout);
  }

  static Isa with_matrix_unit() {
    const auto on_unit = [](const MatmulArgs& product) {
      outputs_on_unit += product.outputs;
      vector_kernel().multiply(product);
    };
    const auto on_vectors = [](const MatmulArgs& product) {
      outputs_on_vectors += product.outputs;
      vector_kernel().multiply(product);
    };
    const Layout layout = vector_kernel().layout;
    const ActivationLayout input = vector_kernel().input;
    ActivationLayout as_if_whole_rows = input;
    as_if_whole_rows.fold = 0;
    const MatmulKernel rows[] = {
        {"fused", layout, input, 1, on_vectors},
        {"panel", layout, input, 1, on_vectors},
        {"unit-fused", layout, input, 1, on_unit, TunedParams::nothing, KernelRole::matrix_unit},
        {"unit-groups", layout, input, 8, on_unit, TunedParams::nothing, KernelRole::matrix_unit},
        {"unit-rows", layout, as_if_whole_rows, 16, on_unit, TunedParams::nothing, KernelRole::matrix_unit}};
    return isa_named("portable").extended("unit", true, {{rows, std::size(rows)}});
  }

  /// How many outputs the unit computed in each of some products, all of which must have the bits of the vector kernel.
  std::vector<size_t> unit_shares(int threads, size_t tokens, int products,
                                  const InputFormat& input = Activations::grouped) {
    ThreadPool pool(threads);
    std::vector<float> x = random_floats(tokens * kInputs, random);
    const auto multiply = [&](Multiplier& multiplier, const Isa& isa) {
      std::vector<float> y(tokens * kOutputs);
      const Linear linear({&formats::kQ4_0, vector_kernel().layout, kOutputs, kInputs, tiles.data()}, {}, isa, input);
      multiplier.multiply({{&linear, 1}, {x.data(), tokens, kInputs, kInputs}, {y.data(), tokens, kOutputs, kOutputs}});
      return y;
    };
    Multiplier plain(isa_named("portable"), pool);
    Autotuner autotuner(tuning);
    Multiplier shared(unit_isa, pool, &autotuner);
    const std::vector<float> expected = multiply(plain, isa_named("portable"));
    std::vector<size_t> shares;
    for (int i = 0; i < products; ++i) {
      outputs_on_unit = outputs_on_vectors = 0;
      EXPECT_EQ(multiply(shared, unit_isa), expected);
      EXPECT_EQ(outputs_on_unit + outputs_on_vectors, input == Activations::grouped ? kOutputs : 0);
      shares.push_back(outputs_on_unit);
    }
    return shares;
  }

  static inline std::atomic<size_t> outputs_on_unit, outputs_on_vectors;
  std::mt19937 random{8};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  TuningOptions tuning = TuningOptions::named("streams=1,prefetch=0,panel=8192,panel-from=1");
  const Isa unit_isa = with_matrix_unit();
  const Buffer tiles = RandomWeights(encodings::kInt4, kOutputs, kInputs, random).pack(vector_kernel().layout);
};

TEST_F(SharedUnit, PrefillOfWholeRowsStartsOnIt) {
  EXPECT_EQ(unit_shares(1, 17, 2), (std::vector<size_t>{kOutputs, 0}));
}

TEST_F(SharedUnit, DecodeAndGroupsStartWithoutItAndThenTryIt) {
  for (const size_t tokens : {1, 9})
    EXPECT_EQ(unit_shares(1, tokens, 4), (std::vector<size_t>{0, kOutputs, 0, kOutputs}));
}

TEST_F(SharedUnit, NamingTheInstructionSetKeepsItInUse) {
  tuning.fixes_isa = true;
  EXPECT_EQ(unit_shares(1, 1, 4), std::vector<size_t>(4, kOutputs));
}

TEST_F(SharedUnit, SeveralThreadsComputeEachOutputOnce) {
  EXPECT_EQ(unit_shares(5, 17, 20).size(), 20);
}

TEST_F(SharedUnit, FinerActivationsStayOffIt) {
  EXPECT_EQ(unit_shares(1, 9, 1, Rounding{&formats::kNvFp4Direct}), std::vector<size_t>{0});
}

}  // namespace
}  // namespace lowbit
