#include "support/golden.h"

#include <fstream>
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
  std::vector<const Format*> checked = integer_formats();
  checked.insert(checked.end(), {&formats::kTQ1_0, &formats::kTQ2_0, &formats::kQ1_0, &formats::kQ2_0});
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
  for (const char* name : {"q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "tq1_0", "tq2_0", "q1_0", "q2_0"}) {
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
