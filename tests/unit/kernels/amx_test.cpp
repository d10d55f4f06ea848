#if defined(__x86_64__)

#include <array>

#include "kernels/spot_check.h"
#include "lab/selftest/random_weights.h"
#include "lab/selftest/run_kernel.h"
#include "unit/kernels/each_isa.h"
#include "wide_tilings/tile_model.h"

namespace lowbit {
namespace {

constexpr const Encoding* kAmxKinds[] = {&encodings::kOffset4, &encodings::kNestedOffset4, &encodings::kBareInt8};

std::vector<float> seeded_product(const MatmulKernel& kernel, size_t outputs, size_t inputs, size_t tokens) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every kernel gets the same numbers.
  const RandomWeights weights(*kernel.layout.encoding, outputs, inputs, random);
  const std::vector<float> x = random_floats(tokens * inputs, random);
  std::vector<float> y(tokens * outputs);
  KernelRunner(kernel, x.data(), tokens, inputs, kernel.input.fold == 0 ? Activations::int8 : Activations::grouped)
      .multiply(weights.pack(kernel.layout).data(), outputs, y.data(), outputs);
  return y;
}

TEST(Amx, TakesMoreCodesThanTheCacheHoldsInStretches) {
  for (const Encoding* encoding : kAmxKinds) {
    const auto product = [&](const Isa& isa) { return seeded_product(panel_of(isa, encoding), 33, 2080, 513); };
    const std::vector<float> expected = product(isa_named("portable"));
    EXPECT_TRUE(same_bits(product(modelled_amx()), expected)) << encoding->name;
    EXPECT_TRUE(same_bits(product(isa_named("")), expected)) << encoding->name;
  }
}

TEST(Amx, LeavesTheTilesConfiguredAsItFoundThem) {
  using Config = std::array<uint8_t, 64>;
  Config one_tile{1};
  one_tile[16] = 8;
  one_tile[48] = 3;
  for (const Config& before : {one_tile, Config{}}) {
    for (const Encoding* encoding : kAmxKinds) {
      tile_model::ldtilecfg(before.data());
      seeded_product(panel_of(modelled_amx(), encoding), 1, 32, 1);
      Config after{};
      tile_model::sttilecfg(after.data());
      EXPECT_EQ(after, before) << encoding->name;
    }
  }
}

void off_by_a_bit(const MatmulArgs& product) {
  panel_of(modelled_amx(), &encodings::kBareInt8).multiply(product);
  float& last = product.y[(product.tokens - 1) * product.y_stride + product.outputs - 1];
  last = std::bit_cast<float>(std::bit_cast<uint32_t>(last) ^ 1);
}

TEST(Amx, TheSpotCheckNoticesOneWrongBit) {
  const Isa amx = modelled_amx();
  MatmulKernel faulty = panel_of(amx, &encodings::kBareInt8);
  faulty.multiply = off_by_a_bit;
  EXPECT_TRUE(panels_agree(amx, amx));
  EXPECT_FALSE(panels_agree(amx.extended("faulty", true, {{&faulty, 1}}), amx));
#if defined(LOWBIT_WIDE_TILINGS)
  EXPECT_TRUE(panels_agree(amx, Isa("avx512vnni_stand_in", true, kWideLanesKernels)));
#endif
}

}  // namespace
}  // namespace lowbit

#endif
