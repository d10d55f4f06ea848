#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include <gtest/gtest.h>

#include "base/float16.h"
#include "formats/catalog.h"
#include "formats/rounding.h"
#include "support/errors.h"
#include "unit/formats/rows.h"

namespace lowbit {
namespace {

constexpr float kHuge = std::numeric_limits<float>::max();

/// The standard fixes mt19937's numbers but not its distributions', so these are the same everywhere.
class Random {
 public:
  std::byte byte() { return static_cast<std::byte>(engine_()); }
  double uniform() { return (static_cast<double>(engine_()) + 0.5) * 0x1p-32; }
  double gaussian() {
    double sum = -6;
    for (int i = 0; i < 12; ++i) sum += uniform();
    return sum;
  }

 private:
  std::mt19937 engine_{1};  // NOLINT(bugprone-random-generator-seed)
};

Floats gaussian_row(double deviation, size_t count = 512) {
  Random random;
  Floats values(count);
  for (float& value : values) value = static_cast<float>(deviation * random.gaussian());
  return values;
}

Floats heavy_tailed_row(size_t count) {
  Random random;
  Floats values(count);
  for (float& value : values) {
    const double spread = 0.02 / std::sqrt(std::sqrt(random.uniform()));
    value = static_cast<float>(spread * random.gaussian());
  }
  return values;
}

bool all_finite(const Floats& values) {
  return std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); });
}

bool fit_in(const Planes& planes, const uint8_t* codes, int count) {
  return std::all_of(codes, codes + count, [&](int code) { return code < 1 << (planes.low_bits + planes.high_bits); });
}

TEST(Registry, FindsEachFormatByNameAndType) {
  for (const Format* format : writable_formats()) {
    EXPECT_EQ(&format_named(format->name), format);
    if (!format->gguf_type) continue;
    // Where formats share a type, they are the same blocks, or else Q2_0's two sizes.
    const Format* first = find_gguf_format(format->gguf_type.value());
    EXPECT_TRUE(first->decode == format->decode || format == &formats::kQ2_0By128) << format->name;
  }
  EXPECT_EQ(&format_named("IQ4_nl"), &formats::kIQ4_NL);
  EXPECT_EQ(&format_named("HIF8_scaled"), &formats::kHif8Scaled);
  EXPECT_EQ(&format_named("F8_E4M3"), &formats::kE4M3);
  EXPECT_EQ(find_gguf_format(0), &formats::kF32);
  EXPECT_EQ(find_gguf_format(1), &formats::kF16);
  EXPECT_EQ(find_gguf_format(30), &formats::kBF16);
  EXPECT_EQ(find_gguf_format(4), nullptr);
}

TEST(Registry, RefusesAnUnknownNameAndListsTheKnown) {
  const std::string message = error_of([] { format_named("q4"); });
  EXPECT_NE(message.find("'q4'"), std::string::npos) << message;
  for (const Format* format : writable_formats()) EXPECT_NE(message.find(format->name), std::string::npos) << message;
}

TEST(Registry, EveryLargeBlockFallsBackToASmallOne) {
  for (const Format* format : gguf_integer_formats()) {
    ASSERT_EQ(format->fallback != nullptr, format->block_values > 32) << format->name;
    if (format->fallback == nullptr) continue;
    EXPECT_EQ(format->fallback->block_values, 32U) << format->name;
    EXPECT_GE(format->fallback->bytes_for(256), format->bytes_for(256)) << format->name;
  }
}

TEST(Lowering, AnyBytesGiveValidCodesAndComeBack) {
  Random random;
  for (const Format* format : block_formats()) {
    SCOPED_TRACE(format->name);
    const Encoding& encoding = *format->encoding;
    const int sub_groups = encoding.sub_group != 0 ? encoding.group / encoding.sub_group : 0;
    for (int trial = 0; trial < 200; ++trial) {
      // The spare first byte puts the block at an odd address.
      Bytes original(1 + format->block_bytes);
      std::generate(original.begin() + 1, original.end(), [&] { return random.byte(); });
      Group group;
      std::memset(&group, 0xFF, sizeof(group));
      format->lower(&original[1], group);
      ASSERT_TRUE(fit_in(encoding.codes, group.codes, encoding.group));
      ASSERT_TRUE(fit_in(encoding.sub_codes, group.sub_codes, sub_groups * (encoding.has_offset ? 2 : 1)));

      Bytes raised(original.size());
      std::fill(raised.begin() + 1, raised.end(), std::byte{0xFF});
      format->raise(group, &raised[1]);
      // HiF4 has two zeros, and lowers to one.
      for (size_t i = 5; i < original.size() && format == &formats::kHif4; ++i) {
        for (const std::byte sign : {std::byte{0x08}, std::byte{0x80}}) {
          if ((original[i] & (sign | sign >> 1 | sign >> 2 | sign >> 3)) == sign) original[i] ^= sign;
        }
      }
      ASSERT_EQ(raised, original);
    }
  }
}

TEST(TritFormats, TheirOwnValuesComeBack) {
  Random random;
  for (const Format* format : trit_formats()) {
    // I2_S's blocks have no scale, and Q1_0's no zero.
    const float scale = format == &formats::kI2_S ? 1 : 0.375F;
    const float zero = format == &formats::kQ1_0 ? scale : 0;
    Floats values(1 << 16);
    for (float& value : values) value = std::array{-scale, zero, scale}[static_cast<size_t>(3 * random.uniform())];
    EXPECT_EQ(rounded(*format, values), values) << format->name;
  }
}

TEST(TritFormats, AnyBytesGiveValidCodesThatComeBack) {
  Random random;
  for (const Format* format : trit_formats()) {
    if (format->lower == nullptr) continue;
    SCOPED_TRACE(format->name);
    for (int trial = 0; trial < 200; ++trial) {
      Bytes original(format->block_bytes);
      std::generate(original.begin(), original.end(), [&] { return random.byte(); });
      Group group{};
      format->lower(original.data(), group);
      ASSERT_TRUE(fit_in(format->encoding->codes, group.codes, format->encoding->group));

      Bytes raised(original.size());
      format->raise(group, raised.data());
      Group again{};
      format->lower(raised.data(), again);
      ASSERT_TRUE(std::ranges::equal(again.codes, group.codes));
      // Five trits take 243 of a byte's values, and the others repeat some of those.
      ASSERT_TRUE(raised == original || format == &formats::kTQ1_0 || format == &formats::kPTQ1_0);
    }
  }
}

TEST(FloatFormats, EveryHalfDecodes) {
  Bytes halves(2 << 16);
  for (size_t i = 0; i < halves.size(); ++i) halves[i] = static_cast<std::byte>(i % 2 == 0 ? i >> 1 : i >> 9);
  const Floats f16 = decoded(formats::kF16, halves);
  const Floats bf16 = decoded(formats::kBF16, halves);
  for (uint32_t half = 0; half < 1 << 16; ++half) {
    ASSERT_EQ(std::bit_cast<uint32_t>(f16[half]), std::bit_cast<uint32_t>(f16_to_f32(half)));
    ASSERT_EQ(std::bit_cast<uint32_t>(bf16[half]), half << 16);
  }
}

TEST(FloatFormats, RoundTiesToEvenAndSaturate) {
  EXPECT_EQ(rounded(formats::kF32, {0.1F, -kHuge}), (Floats{0.1F, -kHuge}));
  EXPECT_EQ(rounded(formats::kF16, {2049, 2051, 0x1p-24F, 65520, -kHuge}),
            (Floats{2048, 2052, 0x1p-24F, 65504, -65504}));
  EXPECT_EQ(rounded(formats::kBF16, {257, 259, -kHuge}), (Floats{256, 260, -0x1.FEp127F}));
}

TEST(Encoders, Q8RoundsTiesAwayFromZero) {
  Floats values{127, 0.5F, -0.5F, 2.5F, std::nextafter(0.5F, 0.0F)};
  Floats expected{127, 1, -1, 3, 0};
  values.resize(32);
  expected.resize(32);
  EXPECT_EQ(rounded(formats::kQ8_0, values), expected);
}

TEST(Encoders, Q4KeepsTheFirstOfTwoOppositeExtremes) {
  for (const float sign : {1.0F, -1.0F}) {
    Floats values(32);
    values[3] = 8 * sign;
    values[20] = -8 * sign;
    const Floats result = rounded(formats::kQ4_0, values);
    EXPECT_EQ(result[3], 8 * sign);
    EXPECT_EQ(result[20], -7 * sign);
  }
}

TEST(Encoders, ZerosStayZeros) {
  const Floats zeros(256);
  for (const Format* format : writable_formats()) EXPECT_EQ(rounded(*format, zeros), zeros) << format->name;
}

TEST(Encoders, ConstantRowsAndLoneValuesSurvive) {
  for (const Format* format : gguf_integer_formats()) {
    for (const float value : {0.37F, -0.37F}) {
      Floats lone(256);
      lone[77] = value;
      for (const Floats& row : {Floats(256, value), lone}) {
        EXPECT_LT(relative_error(row, rounded(*format, row)), 0.01) << format->name << " at " << value;
      }
    }
  }
}

TEST(Encoders, EveryMagnitudeGivesFiniteValuesNoWorseThanZeros) {
  for (const Format* format : gguf_integer_formats()) {
    for (int exponent = -148; exponent <= 124; exponent += 4) {
      const Floats values = gaussian_row(std::ldexp(1.0, exponent));
      const Floats result = rounded(*format, values);
      ASSERT_TRUE(all_finite(result)) << format->name << " at 2^" << exponent;
      // Where its offset is a denormal, q4_1's scale can round to 0 and leave every value at the minimum. So can
      // q5_1's.
      const bool plain_offset = format->encoding->has_offset && format->encoding->sub_group == 0;
      if (plain_offset && exponent == -24) continue;
      ASSERT_LE(relative_error(values, result), 1.0) << format->name << " at 2^" << exponent;
    }
  }
}

TEST(Encoders, FiniteValuesOfAnySizeStayFinite) {
  for (const Format* format : block_formats()) {
    for (int exponent = -148; exponent <= 124; exponent += 8) {
      Floats values = gaussian_row(std::ldexp(1.0, exponent));
      ASSERT_TRUE(all_finite(rounded(*format, values))) << format->name << " at 2^" << exponent;
      values[7] = -kHuge;
      ASSERT_TRUE(all_finite(rounded(*format, values))) << format->name << " at 2^" << exponent;
    }
  }
}

TEST(Encoders, AShortLastBlockEndsInZeros) {
  for (const Format* format : block_formats()) {
    const Floats values = gaussian_row(1, 301);
    Floats padded = values;
    padded.resize(512);
    Floats expected = rounded(*format, padded);
    expected.resize(values.size());
    EXPECT_EQ(rounded(*format, values), expected) << format->name;
  }
}

TEST(Encoders, PlainIntegersRoundTiesToEven) {
  EXPECT_EQ(rounded(formats::kInt4, {-14, 1, 3, 5, -5.1F}), (Floats{-14, 0, 4, 4, -6}));
  EXPECT_EQ(rounded(formats::kInt8By32, {127, 0.5F, -1.5F, 2.5F}), (Floats{127, 0, -2, 2}));
}

TEST(Encoders, GaussianErrorsAreInTheRatioOfTheHif4Paper) {
  const Floats values = gaussian_row(1, 1 << 17);
  const auto error = [&](const Format& format) { return relative_error(values, rounded(format, values)); };
  EXPECT_NEAR(error(formats::kNvFp4) / error(formats::kHif4), 1.32, 0.05);
  EXPECT_NEAR(error(formats::kMxFp4) / error(formats::kHif4), 1.89, 0.05);
}

TEST(Rounding, LowersToIntegersWhoseProductsAreTheRoundedValues) {
  const Floats values = heavy_tailed_row(301);
  for (const Format* format : block_formats()) {
    const Rounding rounding{format};
    if (!rounding.lowers_to_integers()) continue;
    Floats integers(values.size());
    Floats scales(values.size() / kLoweredSpan + 1);
    rounding.lower(values.data(), values.size(), integers.data(), scales.data());
    const Floats expected = rounded(*format, values);
    const size_t span = rounding.scale_span() != 0 ? rounding.scale_span() : values.size();
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_LE(std::abs(integers[i]), 127) << format->name;
      ASSERT_EQ(integers[i] * scales[i / span * span / kLoweredSpan], expected[i]) << format->name;
    }
  }
}

TEST(Rounding, DoesNotHideAnInfinity) {
  for (const Format* format : block_formats()) {
    Floats values{1, std::numeric_limits<float>::infinity()};
    Rounding{format}.round(values.data(), values.size(), values.data());
    EXPECT_TRUE(std::isnan(values[1])) << format->name;
  }
}

TEST(Encoders, ValuesBeyondAnyRangeGiveFiniteValues) {
  using Limits = std::numeric_limits<float>;
  for (const Format* format : gguf_integer_formats()) {
    for (const float wild : {kHuge, Limits::infinity(), Limits::quiet_NaN()}) {
      Floats values = gaussian_row(1);
      values[1] = values[40] = wild;
      values[2] = values[300] = -wild;
      EXPECT_TRUE(all_finite(rounded(*format, values))) << format->name << " with " << wild;
    }
  }
}

TEST(Encoders, FittedFormatsMatchLlamaCppOnRandomRows) {
  struct Reference {
    const char* name;
    double gaussian;
    double heavy_tailed;
  };
  // The relative errors that llama.cpp's ggml_quantize_chunk leaves in these very rows.
  constexpr Reference kReferences[] = {
      {"q2_k", 8.650e-02, 1.015e-01},   {"q3_k", 2.211e-02, 2.846e-02}, {"q4_k", 4.972e-03, 6.336e-03},
      {"q5_k", 1.272e-03, 1.620e-03},   {"q6_k", 3.055e-04, 4.182e-04}, {"iq4_nl", 5.690e-03, 7.301e-03},
      {"iq4_xs", 5.776e-03, 7.472e-03},
  };
  const Floats gaussian = gaussian_row(0.02, 32768);
  const Floats heavy_tailed = heavy_tailed_row(32768);
  for (const Reference& reference : kReferences) {
    const Format& format = format_named(reference.name);
    EXPECT_LE(relative_error(gaussian, rounded(format, gaussian)), 1.02 * reference.gaussian) << format.name;
    EXPECT_LE(relative_error(heavy_tailed, rounded(format, heavy_tailed)), 1.02 * reference.heavy_tailed)
        << format.name;
  }
}

}  // namespace
}  // namespace lowbit
