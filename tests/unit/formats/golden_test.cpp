#include "support/golden.h"

#include <cmath>
#include <fstream>
#include <string>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "formats/minifloat_rounding.h"
#include "unit/formats/rows.h"

namespace lowbit {
namespace {

struct Golden {
  uint32_t type_id;
  size_t block;
  Floats input;
  Bytes bytes;
  Floats output;
};

nlohmann::json read_vectors(const std::string& name) {
  return nlohmann::json::parse(std::ifstream(LOWBIT_TEST_DATA "/vectors/" + name + ".json"));
}

Golden golden_for(std::string_view name) {
  static const auto file = read_vectors("ggml_blocks");
  for (const auto& row : file.at("cases")) {
    if (row.at("type").get<std::string>() != name) continue;
    return {row.at("type_id"), row.at("block"), parse_floats(row.at("input")), parse_bytes(row.at("bytes")),
            parse_floats(row.at("output"))};
  }
  throw std::out_of_range("no golden case for " + std::string(name));
}

TEST(GoldenVectors, EveryIntegerFormatDecodesExactly) {
  std::vector<const Format*> checked = gguf_integer_formats();
  checked.insert(checked.end(), {&formats::kTQ1_0, &formats::kTQ2_0, &formats::kQ1_0, &formats::kQ2_0, &formats::kPQ2_0,
                                 &formats::kPTQ1_0});
  for (const Format* format : checked) {
    SCOPED_TRACE(format->name);
    const Golden golden = golden_for(format->name);
    EXPECT_EQ(find_gguf_format(golden.type_id), format);
    EXPECT_EQ(format->block_values, golden.block);
    ASSERT_EQ(format->bytes_for(golden.output.size()), golden.bytes.size());
    EXPECT_EQ(decoded(*format, golden.bytes), golden.output);
  }
}

TEST(GoldenVectors, LinearFormatsEncodeToTheSameBytes) {
  for (const char* name :
       {"q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "tq1_0", "tq2_0", "q1_0", "q2_0", "pq2_0", "ptq1_0"}) {
    const Golden golden = golden_for(name);
    EXPECT_EQ(encoded(format_named(name), golden.input), golden.bytes) << name;
  }
}

TEST(GoldenVectors, NoFormatHasMoreErrorThanTheReference) {
  for (const Format* format : gguf_integer_formats()) {
    const Golden golden = golden_for(format->name);
    EXPECT_LE(relative_error(golden.input, rounded(*format, golden.input)),
              1.02 * relative_error(golden.input, golden.output))
        << format->name;
  }
}

TEST(GoldenVectors, GgufsFourBitFloatsDecodeExactly) {
  for (const char* name : {"mxfp4", "nvfp4"}) {
    const Golden golden = golden_for(name);
    EXPECT_EQ(decoded(*find_gguf_format(golden.type_id), golden.bytes), golden.output) << name;
  }
}

/// Both zeros are equal, and so are all NaNs.
bool same_numbers(const Floats& a, const Floats& b) {
  return std::ranges::equal(a, b, [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

TEST(GoldenVectors, EveryCodeOfEverySmallTypeDecodes) {
  Bytes codes(256);
  Floats scales(256);
  for (size_t code = 0; code < codes.size(); ++code) {
    codes[code] = static_cast<std::byte>(code);
    scales[code] = e8m0_value(code);
  }
  const auto tables = read_vectors("minifloat_decode").at("tables");
  EXPECT_TRUE(same_numbers(decoded(formats::kHif8, codes), parse_floats(read_vectors("hif8_decode").at("values"))));
  EXPECT_TRUE(same_numbers(decoded(formats::kE4M3, codes), parse_floats(tables.at("e4m3"))));
  EXPECT_TRUE(same_numbers(decoded(formats::kE5M2, codes), parse_floats(tables.at("e5m2"))));
  EXPECT_TRUE(same_numbers(scales, parse_floats(tables.at("e8m0"))));
  const Floats e2m1 = parse_floats(tables.at("e2m1"));
  for (size_t code = 0; code < 16; ++code) EXPECT_EQ(encodings::kDoubledE2M1[code], 2 * e2m1[code]);
}

TEST(GoldenVectors, MinifloatsEncodeToTheSameCodes) {
  const auto check = [](const Floats& input, const Bytes& codes, uint8_t (*round_one)(float)) {
    for (size_t i = 0; i < input.size(); ++i) {
      // No format is given a NaN to store.
      EXPECT_TRUE(std::isnan(input[i]) || std::byte{round_one(input[i])} == codes[i]) << input[i];
    }
  };
  const auto hif8 = read_vectors("hif8_encode");
  for (const auto& row : hif8.at("cases")) {
    check(parse_floats(row.at("input")), parse_bytes(row.at("ta_saturate")), formats::round_to_hif8);
  }
  const auto others = read_vectors("minifloat_encode");
  for (const auto& row : others.at("cases")) {
    const std::string format = row.at("format");
    check(parse_floats(row.at("input")), parse_bytes(row.at("codes")),
          format == "e4m3"   ? formats::round_to_minifloat<kE4M3Shape>
          : format == "e5m2" ? formats::round_to_minifloat<kE5M2Shape>
                             : formats::round_to_minifloat<kE2M1Shape>);
  }
}

/// The scales, and then the codes, as the vectors have them: with neighbouring nibbles in a byte.
std::pair<Bytes, Bytes> scales_and_elements(const Format& format, const Bytes& row) {
  const Encoding& encoding = *format.encoding;
  Bytes scales;
  Bytes elements;
  for (size_t at = format.row_header_bytes; at < row.size(); at += format.block_bytes) {
    Group group;
    format.lower(&row[at], group);
    for (int i = 0; i < scale_bytes(encoding); ++i) scales.push_back(static_cast<std::byte>(group.scale >> 8 * i));
    for (int i = 0; i < encoding.group; i += 8 / encoding.codes.low_bits) {
      const int neighbour = encoding.codes.low_bits == 4 ? group.codes[i + 1] << 4 : 0;
      elements.push_back(static_cast<std::byte>(group.codes[i] | neighbour));
    }
  }
  return {scales, elements};
}

TEST(GoldenVectors, BlockFormatsRoundAsTheirOwnersDo) {
  for (const char* name : {"hif4", "mxfp4", "mxfp8_e4m3", "mxfp8_e5m2", "mxint8", "nvfp4"}) {
    const auto file = read_vectors(name);
    for (const auto& row : file.at("cases")) {
      const std::string title = row.at("name");
      SCOPED_TRACE(name + (' ' + title));
      const Format& format = title.ends_with("_direct") ? formats::kNvFp4Direct : format_named(name);
      const Floats input = parse_floats(row.at("input"));
      EXPECT_EQ(rounded(format, input), parse_floats(row.at("output")));
      if (!row.contains("scale_bytes")) continue;
      const auto [scales, elements] = scales_and_elements(format, encoded(format, input));
      EXPECT_EQ(scales, parse_bytes(row.at("scale_bytes")));
      EXPECT_EQ(elements, parse_bytes(row.at("element_bytes")));
    }
  }
}

TEST(GoldenVectors, Hif4ReadsTheBytesOfAmct) {
  const auto file = read_vectors("hif4_amct_packed");
  for (const auto& row : file.at("cases")) {
    const Bytes scales = parse_bytes(row.at("scale_bytes"));
    const Bytes elements = parse_bytes(row.at("element_bytes"));
    Bytes blocks;
    for (size_t unit = 0; unit < scales.size() / 4; ++unit) {
      std::copy_n(&scales[4 * unit], 4, std::back_inserter(blocks));
      std::copy_n(&elements[32 * unit], 32, std::back_inserter(blocks));
    }
    EXPECT_TRUE(same_numbers(decoded(formats::kHif4, blocks), parse_floats(row.at("output")))) << row.at("name");
  }
}

}  // namespace
}  // namespace lowbit
