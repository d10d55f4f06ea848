#include "ops/multiplier.h"

#include <cmath>

#include <gtest/gtest.h>

#include "formats/catalog.h"
#include "support/random_weights.h"

namespace lowbit {
namespace {

constexpr size_t kInputs = 256;

class Products : public testing::Test {
 protected:
  Linear make_linear(const Format& format, size_t outputs, Activations activations, std::vector<float> bias = {}) {
    PackedMatrix matrix{&format, layout_for(isa, *format.encoding), outputs, kInputs};
    std::byte* tiles = arena.allocate(matrix.bytes()).data();
    matrix.tiles = tiles;
    std::vector<std::byte> blocks(format.bytes_for(kInputs));
    std::vector<std::byte> unpacked(blocks.size());
    for (size_t row = 0; row < outputs; ++row) {
      format.encode(random_floats(kInputs, random, 0.1F).data(), kInputs, blocks.data());
      pack_row(matrix, row, blocks.data(), tiles);
      matrix.unpack_row(row, unpacked.data());
      EXPECT_EQ(unpacked, blocks) << format.name;
    }
    return {matrix, {.bias = std::move(bias)}, isa, activations};
  }

  static double exact(const Linear& linear, const float* x, size_t output) {
    std::vector<float> weights(kInputs);
    linear.weights().decode_row(output, weights.data());
    const std::vector<float>& bias = linear.epilogue().bias;
    double sum = bias.empty() ? 0 : bias[output];
    for (size_t i = 0; i < kInputs; ++i) sum += double{weights[i]} * x[i];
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

TEST_F(Products, EveryFormatSharesALoopWithAnother) {
  for (const Format* format : all_formats()) {
    if (format == &formats::kI2_S) continue;  // It runs as kTernary.
    for (const size_t tokens : {1, 21}) {
      const Linear first = make_linear(*format, 37, Activations::grouped, random_floats(37, random));
      const Linear second = make_linear(formats::kQ4_0, 70, Activations::grouped);
      const Linear third = make_linear(*format, 5, Activations::f32);
      const Matrix x = floats(tokens, kInputs);
      const Matrix y[] = {floats(tokens, 37), floats(tokens, 70), floats(tokens, 5)};
      multiplier.multiply(x, {{first, y[0]}, {second, y[1]}, {third, y[2]}});
      const size_t last = tokens - 1;
      for (size_t i = 0; i < 37; ++i) ASSERT_NEAR(y[0][last][i], exact(first, x[last], i), kInt8Error) << format->name;
      for (size_t i = 0; i < 70; ++i) ASSERT_NEAR(y[1][last][i], exact(second, x[last], i), kInt8Error);
      for (size_t i = 0; i < 5; ++i) ASSERT_NEAR(y[2][last][i], exact(third, x[last], i), 1e-5) << format->name;
    }
  }
}

TEST_F(Products, GatedEqualsItsParts) {
  constexpr size_t kOutputs = 1001;
  const Linear gate = make_linear(formats::kQ4_0, kOutputs, Activations::grouped, random_floats(kOutputs, random));
  const Linear up = make_linear(formats::kQ8_0, kOutputs, Activations::grouped);
  for (const size_t tokens : {1, 530}) {
    const Matrix x = floats(tokens, kInputs);
    const Matrix gates = floats(tokens, kOutputs);
    const Matrix ups = floats(tokens, kOutputs);
    const Matrix fused = floats(tokens, kOutputs);
    multiplier.multiply(x, {{gate, gates}, {up, ups}});
    isa.rows().gate(Gate::silu, ups.data, tokens * kOutputs, gates.data);
    multiplier.multiply_gated(x, gate, up, Gate::silu, fused);
    EXPECT_TRUE(std::equal(fused.data, fused[tokens], gates.data));
  }
}

}  // namespace
}  // namespace lowbit
