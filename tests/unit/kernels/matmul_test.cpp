#include <cmath>

#include "lab/selftest/random_weights.h"
#include "lab/selftest/run_kernel.h"
#include "unit/kernels/each_isa.h"

namespace lowbit {
namespace {

/// docs/internals/arithmetic.md, "Integer products": a code and a scale for each activation of one token.
struct Quantized {
  std::vector<int32_t> codes;
  std::vector<float> scales;

  Quantized(const float* x, size_t inputs, size_t fold, Activations activations) {
    const size_t group = activations == Activations::grouped ? fold : inputs;
    for (size_t first = 0; first < inputs; first += group) {
      const size_t end = std::min(first + group, inputs);
      float largest = 0;
      for (size_t i = first; i < end; ++i) largest = std::max(largest, std::abs(x[i]));
      float scale = largest / 127;
      float to_code = largest > 0x1p-100F ? 127 / largest : 0;
      if (activations != Activations::grouped) {
        to_code = 1 / std::max(largest, 1e-5F) * (activations == Activations::int4 ? 7.0F : 127.0F);
        scale = 1 / to_code;
      }
      for (size_t i = first; i < end; ++i) codes.push_back(static_cast<int32_t>(std::nearbyint(x[i] * to_code)));
      scales.resize(codes.size(), scale);
    }
  }
};

/// One weight in the terms of docs/internals/arithmetic.md.
struct PlainWeight {
  int32_t integer;
  ScaleOffset line;  ///< With its sub-factors.
  int32_t sub_scale = 1;
  int32_t sub_offset = 1;
  ScaleOffset of_group = line;
};

PlainWeight plain_weight(const RandomWeights& weights, size_t row, size_t k) {
  if (weights.encoding.trellis.bits != 0) return {static_cast<int32_t>(weights.values[row * weights.inputs + k]), {1}};
  const bool has_codebook = weights.encoding.expands_to != nullptr;
  const Encoding& encoding = has_codebook ? *weights.encoding.expands_to : weights.encoding;
  if (encoding.element == Element::trit) {
    float scale = 0;
    std::memcpy(&scale, weights.plain_row(row), sizeof scale);
    return {static_cast<int32_t>(weights.plain_row(row)[sizeof scale + k]) - 1, {scale}};
  }
  const Group& stored = weights.groups[row * ceil_div(weights.inputs, encoding.group) + k / encoding.group];
  // Neighbouring weights share a group, and expanding it for each would take most of the test's time.
  static Group expanded;
  if (has_codebook && k % encoding.group == 0) expanded = expand_group(weights.encoding, stored);
  const Group& group = has_codebook ? expanded : stored;
  const auto i = static_cast<int>(k % encoding.group);
  PlainWeight weight{static_cast<int32_t>(level_of(encoding, group.codes[i])) * (1 << shift_at(encoding, group, i)),
                     scale_offset_at(encoding, group, i)};
  if (encoding.sub_group != 0) {
    const uint8_t* sub_code = group.sub_codes + i / encoding.sub_group;
    weight.sub_scale = *sub_code - encoding.sub_codes.zero;
    if (encoding.has_offset) weight.sub_offset = sub_code[sub_code_count(encoding) / 2] - encoding.sub_codes.zero;
    weight.of_group = {std::ldexp(f16_to_f32(group.scale), encoding.scale_exponent), f16_to_f32(group.offset)};
  }
  return weight;
}

float integer_product(const MatmulKernel& kernel, const PlainWeight* row, const Quantized& x) {
  const Encoding& encoding = *kernel.layout.encoding;
  const size_t inputs = x.codes.size();
  const int32_t* codes = x.codes.data();
  const bool is_fine = kernel.role == KernelRole::fine;
  const size_t fold = kernel.input.fold != 0 ? kernel.input.fold : inputs;
  float total = 0;
  for (size_t first = 0; first < inputs; first += fold) {
    int32_t sum = 0;
    int32_t offset_sum = 0;
    for (size_t k = first, end = std::min(first + fold, inputs); k < end; ++k) {
      const PlainWeight& weight = row[k];
      sum += (is_fine ? 1 : weight.sub_scale) * weight.integer * codes[k];
      offset_sum += (is_fine ? 1 : weight.sub_offset) * codes[k];
    }
    const PlainWeight& weight = row[first];
    const auto [scale, offset] = is_fine ? weight.line : weight.of_group;
    const float x_scale = x.scales[first];
    if (kernel.input.fold == 0) return static_cast<float>(sum) * x_scale * scale;
    const float part = is_fine || encoding.has_offset
                           ? std::fma(static_cast<float>(sum), scale, static_cast<float>(offset_sum) * offset)
                           : static_cast<float>(sum) * scale;
    total = std::fma(part, x_scale, total);
  }
  return total;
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
  if (kernel.input.fold == 0 && activations == Activations::grouped) activations = Activations::int8;
  const size_t inputs = weights.inputs;
  const size_t tokens = x.size() / inputs;
  const size_t stride = weights.outputs + 3;
  const bool lowered = activations == Activations::lowered;
  std::vector<float> expected(tokens * stride, 42);
  std::vector<float> actual = expected;
  std::vector<PlainWeight> plain;
  for (size_t i = 0; i < weights.values.size() && !takes_floats(kernel); ++i) {
    plain.push_back(plain_weight(weights, i / inputs, i % inputs));
  }
  std::vector<float> integers;
  std::vector<float> scales;
  for (size_t token = 0; token < tokens; ++token) {
    const float* floats = &x[token * inputs];
    const Quantized codes(floats, takes_floats(kernel) ? 0 : inputs, kernel.input.fold,
                          lowered ? Activations::grouped : activations);
    integers.insert(integers.end(), codes.codes.begin(), codes.codes.end());
    for (size_t i = 0; i < codes.scales.size(); i += kFinestFold) scales.push_back(codes.scales[i]);
    for (size_t row = 0; row < weights.outputs; ++row) {
      expected[token * stride + row] = takes_floats(kernel)
                                           ? float_product(&weights.values[row * inputs], floats, inputs)
                                           : integer_product(kernel, &plain[row * inputs], codes);
    }
  }
  KernelRunner(kernel, lowered ? integers.data() : x.data(), tokens, inputs, activations,
               lowered ? scales.data() : nullptr)
      .multiply(weights.pack(kernel.layout).data(), weights.outputs, actual.data(), stride);
  EXPECT_TRUE(same_bits(actual, expected)) << kernel.name << " on " << to_string(kernel.layout) << ", "
                                           << weights.outputs << "x" << inputs << " by " << tokens;
}

class Matmul : public EachIsa {
 protected:
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};
LOWBIT_ON_EACH_ISA(Matmul, isas_to_test());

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

TEST_P(Matmul, EveryBlockOfTokensDividesTheCommonMultiple) {
  for (const MatmulKernel& kernel : GetParam().matmuls()) {
    EXPECT_EQ(kTokensInWholeBlocks % kernel.input.block_tokens, 0) << kernel.name;
  }
}

TEST_P(Matmul, FollowsTheDefinitionAtEveryTokenCount) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    const Encoding& encoding = *kernel.layout.encoding;
    const size_t inputs = is_grouped(encoding.element) ? encoding.group : 37;
    const RandomWeights weights(encoding, kernel.layout.tile_rows + 1, inputs, random);
    for (size_t tokens = 1; tokens <= kernel.input.block_tokens + 1; ++tokens) {
      expect_definition(kernel, weights, random_floats(tokens * weights.inputs, random));
    }
  }
}

TEST_P(Matmul, CarriesItsSumsAcrossPanels) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, kernel.layout.tile_rows + 3, 11 * 256, random);
    expect_definition(kernel, weights, random_floats((kernel.input.block_tokens + 1) * weights.inputs, random));
  }
}

TEST_P(Matmul, CoversManyStripsAndBlocks) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, 2 * kMatrixUnitOutputs + 21, 64, random);
    expect_definition(kernel, weights, random_floats((2 * kernel.input.block_tokens + 1) * weights.inputs, random));
    expect_definition(kernel, weights, random_floats(weights.inputs, random));
  }
}

TEST_P(Matmul, NoWayThroughMemoryChangesABit) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    if (kernel.tuned_params == TunedParams::nothing || kernel.role == KernelRole::fine) continue;
    const bool streams = kernel.tuned_params != TunedParams::panel;
    const RandomWeights weights(*kernel.layout.encoding, streams ? 5 * kernel.layout.tile_rows - 1 : 3,
                                streams ? 256 : 1280, random);
    const Buffer tiles = weights.pack(kernel.layout);
    for (const size_t tokens : {size_t{1}, kernel.input.block_tokens + 1}) {
      const std::vector<float> x = random_floats(tokens * weights.inputs, random);
      const KernelRunner runner(kernel, x.data(), tokens, weights.inputs,
                                kernel.input.fold == 0 ? Activations::int8 : Activations::grouped);
      const auto product = [&](const MemoryAccess& access) {
        std::vector<float> y(tokens * weights.outputs);
        runner.multiply(tiles.data(), weights.outputs, y.data(), weights.outputs, access);
        return y;
      };
      const std::vector<float> expected = product({});
      for (const MemoryAccess& access : {MemoryAccess{1, 4096, 1024}, {3, 0, kMatmulScratchBytes}}) {
        EXPECT_TRUE(same_bits(product(access), expected)) << kernel.name << " of " << kernel.layout.encoding->name;
      }
    }
  }
}

TEST_P(Matmul, ExtremeCodesDoNotOverflow) {
  for (const MatmulKernel& kernel : own_matmuls()) {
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
  for (const MatmulKernel& kernel : own_matmuls()) {
    if (takes_floats(kernel)) continue;
    const RandomWeights weights(*kernel.layout.encoding, 5, is_ternary(kernel) ? 1301 : 512, random);
    for (const Activations activations : {Activations::int8, Activations::int4}) {
      expect_definition(kernel, weights, random_floats((kernel.input.block_tokens + 1) * weights.inputs, random),
                        activations);
    }
  }
}

TEST_P(Matmul, TakesLoweredActivationsAndShortLastGroups) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    for (const size_t inputs : {5, 277}) {
      const RandomWeights weights(*kernel.layout.encoding, 3, inputs, random);
      const std::vector<float> x = random_floats((kernel.input.block_tokens + 1) * inputs, random);
      expect_definition(kernel, weights, x);
      expect_definition(kernel, weights, {x.data(), x.data() + inputs});
      if (kernel.input.fold != 0) expect_definition(kernel, weights, x, Activations::lowered);
    }
  }
}

TEST_P(Matmul, Hif4IsExactOnBothSidesOfTheBoundForWholeRuns) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    if (kernel.layout.encoding != &encodings::kHif4) continue;
    // Sixteen magnitudes that add up to 258 fit a 16-bit sum against ±127, and 260 do not.
    for (const int extra : {1, 2}) {
      RandomWeights weights(encodings::kHif4, 2, 64, random);
      for (size_t row = 0; row < 2; ++row) {
        Group& group = weights.groups[row];
        const int sign = row == 0 ? 1 : -1;
        std::fill_n(group.codes, 64, 8 + 4 * sign);
        // Every integer is 16, but that the first quad is doubled only once and the second makes up for it.
        group.scale = 170U << 24 | 0xFFFFFD;
        group.codes[0] = 8 + (4 + extra) * sign;
        group.codes[4] = group.codes[5] = 8 + 6 * sign;
        decode_group(encodings::kHif4, group, &weights.values[row * 64]);
      }
      expect_definition(kernel, weights, std::vector<float>(kernel.input.block_tokens * 64, 1));
    }
  }
}

TEST_P(Matmul, ReadsEveryFiniteMinifloat) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    const Encoding& encoding = *kernel.layout.encoding;
    if (!is_minifloat(encoding.element)) continue;
    RandomWeights weights(encoding, 256, kRun, random);
    for (size_t code = 0; code < 256; ++code) {
      if (std::isfinite(level_of(encoding, code))) weights.groups[code].codes[3] = code;
      decode_group(encoding, weights.groups[code], &weights.values[code * kRun]);
    }
    std::vector<float> picks_one(kRun);
    picks_one[3] = 1;
    expect_definition(kernel, weights, picks_one);
  }
}

TEST_P(Matmul, TakesZeroAndTinyActivations) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, 2, 256, random);
    for (const float size : {0.0F, 1e-40F, 1e-31F, 1e30F}) {
      expect_definition(kernel, weights, random_floats(weights.inputs, random, size));
    }
  }
}

TEST_P(Matmul, DoesNotHideANan) {
  for (const MatmulKernel& kernel : own_matmuls()) {
    const RandomWeights weights(*kernel.layout.encoding, 1, 256, random);
    std::vector<float> x = random_floats(weights.inputs, random);
    x[77] = std::nanf("");
    float y = 0;
    const Activations activations = kernel.input.fold == 0 ? Activations::int8 : Activations::grouped;
    KernelRunner(kernel, x.data(), 1, weights.inputs, activations)
        .multiply(weights.pack(kernel.layout).data(), 1, &y, 1);
    EXPECT_TRUE(std::isnan(y)) << kernel.name << " on " << to_string(kernel.layout);
  }
}

}  // namespace
}  // namespace lowbit
