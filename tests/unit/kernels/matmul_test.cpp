#include <cmath>

#include "support/random_weights.h"
#include "support/run_kernel.h"
#include "unit/kernels/each_isa.h"

namespace lowbit {
namespace {

/// docs/arithmetic.md, "Integer products": a code and a scale for each activation of one token.
struct Quantized {
  std::vector<int32_t> codes;
  std::vector<float> scales;

  Quantized(const float* x, size_t inputs, size_t fold, Activations activations) {
    const size_t group = activations == Activations::grouped ? fold : inputs;
    for (const float* end = x + inputs; x < end; x += group) {
      float largest = 0;
      for (size_t i = 0; i < group; ++i) largest = std::max(largest, std::abs(x[i]));
      float scale = largest / 127;
      float to_code = largest > 0x1p-100F ? 127 / largest : 0;
      if (activations != Activations::grouped) {
        to_code = 1 / std::max(largest, 1e-5F) * (activations == Activations::int4 ? 7.0F : 127.0F);
        scale = 1 / to_code;
      }
      for (size_t i = 0; i < group; ++i) codes.push_back(static_cast<int32_t>(std::nearbyint(x[i] * to_code)));
      scales.resize(codes.size(), scale);
    }
  }
};

size_t fold_of(const Encoding& encoding) {
  return encoding.sub_group == 0 ? 32 : encoding.group;
}

float integer_product(const RandomWeights& weights, size_t row, const Quantized& x) {
  const Encoding& encoding = weights.encoding;
  float total = 0;
  for (size_t first = 0; first < weights.inputs; first += fold_of(encoding)) {
    const Group& group = weights.groups[(row * weights.inputs + first) / encoding.group];
    int32_t sum = 0;
    int32_t offset_sum = 0;
    for (size_t k = first; k < first + fold_of(encoding); ++k) {
      const size_t i = k % encoding.group;
      const auto sub_factor = [&](int from) {
        return encoding.sub_group == 0 ? 1 : group.sub_codes[from + i / encoding.sub_group] - encoding.sub_codes.zero;
      };
      const int weight = encoding.table ? encoding.table[group.codes[i]] : group.codes[i] - encoding.codes.zero;
      sum += sub_factor(0) * weight * x.codes[k];
      if (encoding.has_offset) offset_sum += sub_factor(sub_code_count(encoding) / 2) * x.codes[k];
    }
    const float x_scale = x.scales[first];
    total = std::fma(static_cast<float>(sum), f16_to_f32(group.scale) * x_scale, total);
    if (encoding.has_offset && encoding.sub_group != 0) {
      total = std::fma(static_cast<float>(offset_sum), f16_to_f32(group.offset) * x_scale, total);
    } else if (encoding.has_offset) {
      total = std::fma(f16_to_f32(group.offset), x_scale * static_cast<float>(offset_sum), total);
    }
  }
  return total;
}

float ternary_product(const RandomWeights& weights, size_t row, const Quantized& x) {
  const std::byte* plain = weights.plain_row(row);
  float scale = 0;
  std::memcpy(&scale, plain, sizeof scale);
  int32_t sum = 0;
  for (size_t k = 0; k < weights.inputs; ++k) sum += (static_cast<int>(plain[sizeof scale + k]) - 1) * x.codes[k];
  return static_cast<float>(sum) * x.scales[0] * scale;
}

bool is_ternary(const MatmulKernel& kernel) {
  return kernel.layout.encoding->element == Element::trit;
}

bool takes_floats(const MatmulKernel& kernel) {
  return kernel.input.prepare == nullptr;
}

float float_product(const float* weights, const float* x, size_t inputs) {
  float total = 0;
  for (size_t i = 0; i < inputs; ++i) total = std::fma(x[i], weights[i], total);
  return total;
}

/// Rows of y are a little apart, and what lies between them must stay as it was.
void expect_definition(const MatmulKernel& kernel, const RandomWeights& weights, const std::vector<float>& x,
                       Activations activations = Activations::grouped) {
  if (is_ternary(kernel) && activations == Activations::grouped) activations = Activations::int8;
  const size_t inputs = weights.inputs;
  const size_t tokens = x.size() / inputs;
  const size_t stride = weights.outputs + 3;
  std::vector<float> expected(tokens * stride, 42);
  std::vector<float> actual = expected;
  for (size_t token = 0; token < tokens; ++token) {
    const float* floats = &x[token * inputs];
    const Quantized codes(floats, takes_floats(kernel) ? 0 : inputs, fold_of(weights.encoding), activations);
    for (size_t row = 0; row < weights.outputs; ++row) {
      expected[token * stride + row] = takes_floats(kernel)
                                           ? float_product(&weights.values[row * inputs], floats, inputs)
                                       : is_ternary(kernel) ? ternary_product(weights, row, codes)
                                                            : integer_product(weights, row, codes);
    }
  }
  KernelRunner(kernel, x.data(), tokens, inputs, activations)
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
    ASSERT_FALSE(tile_rows.empty()) << encoding->name;
    EXPECT_EQ(std::ranges::min(tile_rows), std::ranges::max(tile_rows)) << encoding->name;
  }
}

TEST_P(Matmul, FollowsTheDefinitionAtEveryTokenCount) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    const Encoding& encoding = *kernel.layout.encoding;
    const size_t inputs = encoding.element == Element::integer ? encoding.group : 37;
    const RandomWeights weights(encoding, kernel.layout.tile_rows + 1, inputs, random);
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
    if (takes_floats(kernel)) continue;
    for (const Codes codes : {Codes::lowest, Codes::highest}) {
      // A ternary sum runs the whole row. This is longer than that of any published model.
      const RandomWeights weights(*kernel.layout.encoding, 3, is_ternary(kernel) ? 32768 : 512, random, codes);
      std::vector<float> x((kernel.input.block_tokens + 2) * weights.inputs);
      for (size_t i = 0; i < x.size(); ++i) x[i] = i / weights.inputs % 2 == 0 ? 1 : -1;
      expect_definition(kernel, weights, x);
    }
  }
}

TEST_P(Matmul, TakesAScalePerToken) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    if (takes_floats(kernel)) continue;
    const RandomWeights weights(*kernel.layout.encoding, 5, is_ternary(kernel) ? 1301 : 512, random);
    for (const Activations activations : {Activations::int8, Activations::int4}) {
      expect_definition(kernel, weights, random_floats((kernel.input.block_tokens + 1) * weights.inputs, random),
                        activations);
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
