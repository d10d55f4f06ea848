#include <cmath>

#include "support/random_weights.h"
#include "support/run_kernel.h"
#include "unit/kernels/each_isa.h"

namespace lowbit {
namespace {

/// docs/arithmetic.md, "Integer products", one output at a time.
float integer_product(const Encoding& encoding, const Group* groups, const float* x, size_t inputs) {
  float total = 0;
  for (const float* end = x + inputs; x < end; x += encoding.group, ++groups) {
    float largest = 0;
    for (int i = 0; i < encoding.group; ++i) largest = std::max(largest, std::abs(x[i]));
    const float x_scale = largest / 127;
    const float to_code = largest > 0x1p-100F ? 127 / largest : 0;

    int32_t sum = 0;
    int32_t offset_sum = 0;
    for (int i = 0; i < encoding.group; ++i) {
      const auto sub_factor = [&](int first) {
        return encoding.sub_group == 0 ? 1
                                       : groups->sub_codes[first + i / encoding.sub_group] - encoding.sub_codes.zero;
      };
      const auto code = static_cast<int32_t>(std::nearbyint(x[i] * to_code));
      const int weight = encoding.table ? encoding.table[groups->codes[i]] : groups->codes[i] - encoding.codes.zero;
      sum += sub_factor(0) * weight * code;
      if (encoding.has_offset) offset_sum += sub_factor(sub_code_count(encoding) / 2) * code;
    }
    total = std::fma(static_cast<float>(sum), f16_to_f32(groups->scale) * x_scale, total);
    if (encoding.has_offset && encoding.sub_group != 0) {
      total = std::fma(static_cast<float>(offset_sum), f16_to_f32(groups->offset) * x_scale, total);
    } else if (encoding.has_offset) {
      total = std::fma(f16_to_f32(groups->offset), x_scale * static_cast<float>(offset_sum), total);
    }
  }
  return total;
}

float float_product(const float* weights, const float* x, size_t inputs) {
  float total = 0;
  for (size_t i = 0; i < inputs; ++i) total = std::fma(x[i], weights[i], total);
  return total;
}

/// Rows of y are a little apart, and what lies between them must stay as it was.
void expect_definition(const MatmulKernel& kernel, const RandomWeights& weights, const std::vector<float>& x) {
  const size_t inputs = weights.inputs;
  const size_t tokens = x.size() / inputs;
  const size_t stride = weights.outputs + 3;
  std::vector<float> expected(tokens * stride, 42);
  std::vector<float> actual = expected;
  for (size_t token = 0; token < tokens; ++token) {
    for (size_t row = 0; row < weights.outputs; ++row) {
      expected[token * stride + row] =
          kernel.input.activations == Activations::f32
              ? float_product(&weights.values[row * inputs], &x[token * inputs], inputs)
              : integer_product(weights.encoding, &weights.groups[row * inputs / weights.encoding.group],
                                &x[token * inputs], inputs);
    }
  }
  KernelRunner(kernel, x.data(), tokens, inputs)
      .multiply(weights.pack(kernel.layout).data(), weights.outputs, actual.data(), stride);
  EXPECT_TRUE(same_bits(actual, expected)) << kernel.name << " on " << to_string(kernel.layout) << ", "
                                           << weights.outputs << "x" << inputs << " by " << tokens;
}

class Matmul : public EachIsa {
 protected:
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};
LOWBIT_ON_EACH_ISA(Matmul);

TEST_P(Matmul, CoversEveryEncodingWithOneLayout) {
  for (const Encoding* encoding : encodings::kAll) {
    std::vector<size_t> tile_rows;
    for (const MatmulKernel& kernel : GetParam().matmuls()) {
      if (kernel.layout.encoding == encoding) tile_rows.push_back(kernel.layout.tile_rows);
    }
    ASSERT_GE(tile_rows.size(), 2U) << encoding->name;
    EXPECT_EQ(std::ranges::min(tile_rows), std::ranges::max(tile_rows)) << encoding->name;
  }
}

TEST_P(Matmul, FollowsTheDefinitionAtEveryTokenCount) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    const Encoding& encoding = *kernel.layout.encoding;
    const RandomWeights weights(encoding, kernel.layout.tile_rows + 1,
                                std::max(encoding.group, 37) / encoding.group * encoding.group, random);
    for (size_t tokens = 1; tokens <= kernel.input.block_tokens + 1; ++tokens) {
      expect_definition(kernel, weights, random_floats(tokens * weights.inputs, random));
    }
  }
}

TEST_P(Matmul, CarriesItsSumsAcrossPanels) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, kernel.layout.tile_rows + 3, 11 * 256, random);
    expect_definition(kernel, weights, random_floats((2 * kernel.input.block_tokens + 1) * weights.inputs, random));
  }
}

TEST_P(Matmul, ExtremeCodesDoNotOverflow) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    if (kernel.input.activations == Activations::f32) continue;
    for (const Codes codes : {Codes::lowest, Codes::highest}) {
      const RandomWeights weights(*kernel.layout.encoding, 3, 512, random, codes);
      std::vector<float> x((kernel.input.block_tokens + 2) * weights.inputs);
      for (size_t i = 0; i < x.size(); ++i) x[i] = i / weights.inputs % 2 == 0 ? 1 : -1;
      expect_definition(kernel, weights, x);
    }
  }
}

TEST_P(Matmul, TakesZeroAndTinyActivations) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, 2, 256, random);
    for (const float size : {0.0F, 1e-40F, 1e-31F, 1e30F}) {
      expect_definition(kernel, weights, random_floats(weights.inputs, random, size));
    }
  }
}

TEST_P(Matmul, DoesNotHideANan) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, 1, 256, random);
    std::vector<float> x = random_floats(weights.inputs, random);
    x[77] = std::nanf("");
    float y = 0;
    KernelRunner(kernel, x.data(), 1, weights.inputs).multiply(weights.pack(kernel.layout).data(), 1, &y, 1);
    EXPECT_TRUE(std::isnan(y)) << kernel.name << " on " << to_string(kernel.layout);
  }
}

}  // namespace
}  // namespace lowbit
