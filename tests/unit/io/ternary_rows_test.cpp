#include "io/ternary_rows.h"

#include <cmath>
#include <fstream>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "formats/catalog.h"
#include "support/golden.h"

namespace lowbit {
namespace {

class TernaryGolden : public testing::Test {
 protected:
  static constexpr size_t kRows = 8;
  static constexpr size_t kColumns = 256;

  static std::string text(const char* key) {
    static const auto file = nlohmann::json::parse(std::ifstream(LOWBIT_TEST_DATA "/vectors/ternary.json"));
    return file.at(key);
  }

  static float scale() { return parse_floats(text("scale")).at(0); }

  static std::vector<float> matrix(float unit = scale()) {
    std::vector<float> values;
    for (const char trit : text("trits")) values.push_back(trit == '0' ? 0 : trit == '+' ? unit : -unit);
    return values;
  }

  /// Stops at the first row that is not ternary.
  static std::vector<float> values_of(const TernaryRows& source, size_t rows = kRows, size_t columns = kColumns) {
    std::vector<float> values;
    std::vector<std::byte> plain(formats::kTernary.bytes_for(columns));
    for (size_t row = 0; row < rows && source.read(row, plain); ++row) {
      values.resize(values.size() + columns);
      formats::kTernary.decode(plain.data(), columns, &values[row * columns]);
    }
    return values;
  }

  static std::vector<float> through(const Format& format, const std::vector<float>& values) {
    std::vector<std::byte> bytes(format.bytes_for(values.size()));
    format.encode(values.data(), values.size(), bytes.data());
    return values_of(TernaryRows::stored({"w", "", &format, {kRows, kColumns}, bytes}));
  }
};

TEST_F(TernaryGolden, ReadsI2SWhateverTheLengthOfARow) {
  const auto bytes = parse_bytes(text("i2_s"));
  for (const size_t columns : {256, 64, 8}) {
    const size_t rows = kRows * kColumns / columns;
    const Tensor tensor{"w", "I2_S", &formats::kI2_S, {rows, columns}, bytes};
    EXPECT_EQ(values_of(TernaryRows::stored(tensor), rows, columns), matrix()) << columns;
  }
}

TEST_F(TernaryGolden, EncodesI2SToTheSameCodes) {
  std::vector<std::byte> bytes(formats::kI2_S.bytes_for(kRows * kColumns));
  formats::kI2_S.encode(matrix().data(), kRows * kColumns, bytes.data());
  EXPECT_EQ(bytes, parse_bytes(text("i2_s").substr(0, 2 * bytes.size())));
}

TEST_F(TernaryGolden, ReadsHuggingFacePackingUpToACodeOfThree) {
  auto bytes = parse_bytes(text("hf_packed"));
  const Tensor tensor{"w", "U8", nullptr, {kRows / 4, kColumns}, bytes};
  EXPECT_EQ(values_of(TernaryRows::packed(tensor, scale())), matrix());
  bytes[0] |= std::byte{0x30};
  EXPECT_EQ(values_of(TernaryRows::packed(tensor, scale())).size(), 4 * kColumns);
}

TEST_F(TernaryGolden, RoundsMasterWeightsAsTransformersDoes) {
  const auto input = parse_floats(text("absmean_input"));
  const auto expected = parse_floats(text("absmean_output"));
  double mean = 0;
  for (const float value : input) mean += std::abs(value) / static_cast<double>(input.size());
  const Tensor tensor{"w", "F32", &formats::kF32, {1, input.size()}, std::as_bytes(std::span(input))};
  const auto actual = values_of(TernaryRows::rounded(tensor, static_cast<float>(mean)), 1, input.size());
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-6 * mean) << i;
}

TEST_F(TernaryGolden, ARowReadsOnlyIfItHasOneScale) {
  for (const char* name : {"f32", "f16", "bf16", "q2_0", "q2_0_g128"}) {
    auto values = matrix(0.75F);
    EXPECT_EQ(through(format_named(name), values), values) << name;
    for (size_t i = 128; i < kColumns; ++i) values[3 * kColumns + i] *= 2;
    EXPECT_EQ(through(format_named(name), values).size(), 3 * kColumns) << name;
  }
}

}  // namespace
}  // namespace lowbit
