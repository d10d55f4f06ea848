#include "ops/multiplier.h"

#include <cmath>
#include <numeric>

#include <gtest/gtest.h>

#include "formats/catalog.h"
#include "formats/trellis_rows.h"
#include "lab/selftest/random_weights.h"

namespace lowbit {
namespace {

constexpr size_t kInputs = 256;

class Products : public testing::Test {
 protected:
  Linear make_linear(const Format& format, size_t outputs, const InputFormat& input, Epilogue epilogue = {},
                     size_t inputs = kInputs) {
    PackedMatrix matrix{&format, layout_for(isa, *format.encoding), outputs, inputs};
    std::byte* tiles = arena.allocate(matrix.bytes()).data();
    matrix.tiles = tiles;
    std::vector<std::byte> blocks(format.bytes_for(inputs));
    std::vector<std::byte> unpacked(blocks.size());
    for (size_t row = 0; row < outputs; ++row) {
      format.encode(random_floats(inputs, random, 0.1F).data(), inputs, blocks.data());
      pack_row(matrix, row, blocks.data(), tiles);
      matrix.unpack_row(row, unpacked.data());
      EXPECT_EQ(unpacked, blocks) << format.name;
    }
    return {matrix, std::move(epilogue), isa, input};
  }

  static double exact(const Linear& linear, const float* x, size_t output) {
    std::vector<float> weights(linear.weights().inputs);
    linear.weights().decode_row(output, weights.data());
    const std::vector<float>& bias = linear.epilogue().bias;
    double sum = bias.empty() ? 0 : bias[output];
    for (size_t i = 0; i < weights.size(); ++i) sum += double{weights[i]} * x[i];
    return sum;
  }

  Matrix floats(size_t rows, size_t columns) {
    memory.push_back(random_floats(rows * columns, random));
    return {memory.back().data(), rows, columns, columns};
  }

  const Isa& isa = isa_named("");
  std::mt19937 random{6};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  Arena arena;
  std::vector<std::vector<float>> memory;
  ThreadPool pool{3};
  Multiplier multiplier{isa, pool};
};

// Rounding to int8 adds an error of 1/254/sqrt(3) to each of 256 terms of size 0.058: 0.002 in all. This is 6 of that.
constexpr double kInt8Error = 0.013;

TEST_F(Products, EachHeadIsFinishedOnceWhenItIsComplete) {
  constexpr size_t kHead = 40;
  for (const size_t tokens : {1, 200}) {
    const Linear queries = make_linear(formats::kQ4_0, 5 * kHead, Activations::grouped);
    const Linear keys = make_linear(formats::kQ8_0, 2 * kHead, Activations::grouped);
    const Matrix x = floats(tokens, kInputs);
    const Matrix y[] = {floats(tokens, 5 * kHead), floats(tokens, 2 * kHead)};
    const auto head_of = [&](size_t projection, size_t head) {
      std::vector<float> values;
      for (size_t row = 0; row < tokens; ++row)
        std::copy_n(y[projection][row] + head * kHead, kHead, std::back_inserter(values));
      return values;
    };
    std::vector<std::vector<float>> seen[2][5];
    const Multiplier::HeadEpilogue epilogue{
        kHead, [&](size_t projection, size_t head) { seen[projection][head].push_back(head_of(projection, head)); }};
    multiplier.multiply(x, std::array{queries, keys}, {y[0], y[1]}, &epilogue);
    for (size_t head = 0; head < 7; ++head) {
      EXPECT_EQ(seen[head / 5][head % 5], std::vector<std::vector<float>>{head_of(head / 5, head % 5)}) << head;
    }
  }
}

TEST_F(Products, ThreadsThatShareTheTokensGiveTheBitsOfOne) {
  ThreadPool alone(1);
  Multiplier plain(isa, alone);
  for (const Format* format : {&formats::kQ4_0, &formats::kQ4_K, &formats::kTernary, &formats::kF16}) {
    const Linear linear = make_linear(*format, 40, Activations::grouped);
    const Matrix x = floats(250, kInputs);
    for (Multiplier* each : {&multiplier, &plain})
      each->multiply({std::array{linear, linear}, x, floats(250, 40)}, Gate::silu);
    EXPECT_EQ(memory.back(), memory[memory.size() - 2]) << format->name;
  }
}

TEST_F(Products, EveryFormatSharesALoopWithAnother) {
  for (const Format* format : writable_formats()) {
    if (format == &formats::kI2_S) continue;  // It runs as kTernary.
    for (const size_t tokens : {1, 21}) {
      const Linear first = make_linear(*format, 37, Activations::grouped, {.bias = random_floats(37, random)});
      const Linear second = make_linear(formats::kQ4_0, 70, Activations::grouped);
      const Linear third = make_linear(*format, 5, Activations::f32);
      const Matrix x = floats(tokens, kInputs);
      const Matrix y[] = {floats(tokens, 37), floats(tokens, 70), floats(tokens, 5)};
      multiplier.multiply(x, std::array{first, second, third}, {y[0], y[1], y[2]});
      const size_t last = tokens - 1;
      for (size_t i = 0; i < 37; ++i) ASSERT_NEAR(y[0][last][i], exact(first, x[last], i), kInt8Error) << format->name;
      for (size_t i = 0; i < 70; ++i) ASSERT_NEAR(y[1][last][i], exact(second, x[last], i), kInt8Error);
      for (size_t i = 0; i < 5; ++i) ASSERT_NEAR(y[2][last][i], exact(third, x[last], i), 1e-5) << format->name;
    }
  }
}

TEST_F(Products, AnyWeightsMeetAnyActivations) {
  const Matrix x = floats(5, kInputs);
  const Matrix rounded = floats(5, kInputs);
  const Matrix y = floats(5, 3);
  for (const Format* weights : writable_formats()) {
    // A trellis has its activations rotated before they are rounded, and a test of its own.
    if (weights == &formats::kI2_S || weights->is_trellis()) continue;
    for (const char* name : {"hif4", "mxfp4", "nvfp4-token", "mxint8", "int4-g128", "q6_k", "q4_1", "hif8", "mxfp8"}) {
      const Rounding rounding{&format_named(name)};
      const Linear linear = make_linear(*weights, 3, rounding);
      const bool are_integers =
          rounding.lowers_to_integers() && !weights->is_float() && !is_minifloat(weights->encoding->element);
      EXPECT_EQ(linear.kernel_for(5).input.prepare != nullptr, are_integers) << weights->name << " by " << name;
      multiplier.multiply({{&linear, 1}, x, y});
      rounding.round(x[4], kInputs, rounded[4]);
      for (size_t i = 0; i < 3; ++i)
        ASSERT_NEAR(y[4][i], exact(linear, rounded[4], i), 1e-5) << weights->name << " by " << name;
    }
  }
}

TEST_F(Products, ATrellisMeetsActivationsThatAreScaledAndRotatedAndThenRounded) {
  const Matrix x = floats(5, kInputs);
  const Matrix y = floats(5, 3);
  PackedMatrix matrix = make_linear(formats::kTrellis3, 3, Activations::f32).weights();
  const Linear unscaled(matrix, {}, isa, Activations::f32);
  matrix.channel_scales = std::make_shared<std::vector<float>>(random_floats(kInputs, random));
  for (const char* name : {"f32", "hif4", "hif8"}) {
    const Rounding rounding{&format_named(name)};
    const Linear linear(matrix, {}, isa, rounding);
    multiplier.multiply({{&linear, 1}, x, y});
    std::vector<float> rounded(kInputs);
    for (size_t i = 0; i < kInputs; ++i) rounded[i] = x[4][i] * (*matrix.channel_scales)[i];
    rotate_blocks(rounded);
    rounding.round(rounded.data(), kInputs, rounded.data());
    for (size_t output = 0; output < 3; ++output) {
      std::vector<float> weights(kInputs);
      unscaled.weights().decode_row(output, weights.data());
      rotate_blocks(weights);
      EXPECT_NEAR(y[4][output], std::inner_product(weights.begin(), weights.end(), rounded.begin(), 0.0), 1e-5) << name;
    }
  }
}

TEST_F(Products, AFormatMeetsItselfOnItsOwnKernels) {
  for (const Format* format : {&formats::kHif4, &formats::kMxFp4, &formats::kNvFp4Token, &formats::kMxInt8}) {
    const Linear linear = make_linear(*format, 3, Rounding{format});
    EXPECT_STREQ(linear.kernel_for(1).name, "fused") << format->name;
    EXPECT_STREQ(linear.kernel_for(512).name, "panel") << format->name;
  }
}

TEST_F(Products, ALowRankBranchMeetsTheUnroundedInput) {
  constexpr size_t kRank = 7;
  constexpr size_t kOutputs = 101;
  const auto branch = std::make_shared<LowRankBranch>(
      LowRankBranch{make_linear(formats::kF16, kRank, Activations::f32),
                    make_linear(formats::kBF16, kOutputs, Activations::f32, {}, kRank)});
  const Linear whole = make_linear(formats::kHif4, kOutputs, Rounding{&formats::kHif4}, {.scale = 2, .branch = branch});
  for (const size_t tokens : {1, 50}) {
    const Matrix x = floats(tokens, kInputs);
    const Matrix y = floats(tokens, kOutputs);
    multiplier.multiply({{&whole, 1}, x, y});
    float* last = x[tokens - 1];
    float reduced[kRank];
    for (size_t i = 0; i < kRank; ++i) reduced[i] = static_cast<float>(exact(branch->v, last, i));
    Rounding{&formats::kHif4}.round(last, kInputs, last);
    for (size_t i = 0; i < kOutputs; ++i) {
      ASSERT_NEAR(y[tokens - 1][i], 2 * exact(whole, last, i) + exact(branch->u, reduced, i), 1e-5);
    }
  }
}

TEST_F(Products, GroupsInOneLoopEqualEachAlone) {
  constexpr size_t kOutputs = 72;
  for (const size_t linears_in_group : {1, 2}) {
    std::vector<Linear> linears;
    linears.reserve(10);
    while (linears.size() < 10) linears.push_back(make_linear(formats::kQ4_0, kOutputs, Activations::grouped));
    std::vector<Multiplier::RowGroup> groups;
    for (const size_t rows : {1, 70, 3, 1, 17}) {
      groups.push_back({std::span(linears).subspan(2 * groups.size(), linears_in_group), floats(rows, kInputs),
                        floats(rows, kOutputs)});
    }
    multiplier.multiply_groups(groups, Gate::silu);
    for (const Multiplier::RowGroup& group : groups) {
      const Matrix& x = group.x;
      const Matrix& y = group.y;
      const Matrix alone = floats(x.rows, kOutputs);
      multiplier.multiply({group.linears, x, alone}, Gate::silu);
      EXPECT_TRUE(std::equal(y.data, y[y.rows], alone.data)) << x.rows;
    }
  }
}

TEST_F(Products, GatedEqualsItsParts) {
  constexpr size_t kOutputs = 1001;
  const Linear gate =
      make_linear(formats::kQ4_0, kOutputs, Activations::grouped, {.bias = random_floats(kOutputs, random)});
  const Linear up = make_linear(formats::kQ8_0, kOutputs, Activations::grouped);
  for (const size_t tokens : {1, 530}) {
    const Matrix x = floats(tokens, kInputs);
    const Matrix gates = floats(tokens, kOutputs);
    const Matrix ups = floats(tokens, kOutputs);
    const Matrix fused = floats(tokens, kOutputs);
    multiplier.multiply(x, std::array{gate, up}, {gates, ups});
    isa.rows().gate(Gate::silu, ups.data, tokens * kOutputs, gates.data);
    multiplier.multiply({std::array{gate, up}, x, fused}, Gate::silu);
    EXPECT_TRUE(std::equal(fused.data, fused[tokens], gates.data));
  }
}

}  // namespace
}  // namespace lowbit
