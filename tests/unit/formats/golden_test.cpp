#include <bit>
#include <fstream>
#include <sstream>
#include <string>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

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

Floats parse_floats(const std::string& text) {
  std::istringstream words(text);
  Floats values;
  for (uint32_t bits = 0; words >> std::hex >> bits;) values.push_back(std::bit_cast<float>(bits));
  return values;
}

Bytes parse_bytes(const std::string& text) {
  Bytes bytes;
  for (size_t i = 0; i < text.size(); i += 2)
    bytes.push_back(static_cast<std::byte>(std::stoi(text.substr(i, 2), nullptr, 16)));
  return bytes;
}

Golden golden_for(std::string_view name) {
  static const auto file = nlohmann::json::parse(std::ifstream(LOWBIT_TEST_DATA "/vectors/ggml_blocks.json"));
  for (const auto& row : file.at("cases")) {
    if (row.at("type").get<std::string>() != name) continue;
    return {row.at("type_id"), row.at("block"), parse_floats(row.at("input")), parse_bytes(row.at("bytes")),
            parse_floats(row.at("output"))};
  }
  throw std::out_of_range("no golden case for " + std::string(name));
}

TEST(GoldenVectors, EveryIntegerFormatDecodesExactly) {
  for (const Format* format : integer_formats()) {
    SCOPED_TRACE(format->name);
    const Golden golden = golden_for(format->name);
    EXPECT_EQ(find_gguf_format(golden.type_id), format);
    EXPECT_EQ(format->block_values, golden.block);
    ASSERT_EQ(format->bytes_for(golden.output.size()), golden.bytes.size());
    EXPECT_EQ(decoded(*format, golden.bytes), golden.output);
  }
}

TEST(GoldenVectors, LinearFormatsEncodeToTheSameBytes) {
  for (const char* name : {"q8_0", "q4_0", "q4_1", "q5_0", "q5_1"}) {
    const Golden golden = golden_for(name);
    EXPECT_EQ(encoded(format_named(name), golden.input), golden.bytes) << name;
  }
}

TEST(GoldenVectors, NoFormatHasMoreErrorThanTheReference) {
  for (const Format* format : integer_formats()) {
    const Golden golden = golden_for(format->name);
    EXPECT_LE(relative_error(golden.input, rounded(*format, golden.input)),
              1.02 * relative_error(golden.input, golden.output))
        << format->name;
  }
}

}  // namespace
}  // namespace lowbit
