#include <bit>
#include <cmath>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "io/safetensors.h"
#include "lab/quantize/tile_drawing.h"
#include "lab/quantize/tile_file.h"
#include "lab/quantize/weight_source.h"
#include "support/errors.h"
#include "support/temp_folder.h"
#include "unit/io/builders.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> floats_from_hex(const std::string& text) {
  std::istringstream words(text);
  std::vector<float> values;
  for (uint32_t bits = 0; words >> std::hex >> bits;) values.push_back(std::bit_cast<float>(bits));
  return values;
}

std::string npy(std::string_view description, const std::string& data) {
  return "\x93NUMPY" + bytes_of(uint8_t{1}, uint8_t{0}, static_cast<uint16_t>(description.size())) +
         std::string(description) + data;
}

class Tiles : public testing::Test {
 protected:
  fs::path save(size_t rows, size_t columns, const std::vector<float>& values) const {
    fs::path path = folder.path() / "matrix.npy";
    NpyWriter writer(path, rows, columns);
    writer.append(values);
    writer.commit();
    return path;
  }

  void pack(const fs::path& source, const Tiling& tiling = {.rows = 2, .columns = 2}) {
    write_tile_file(source, output, tiling, reporter);
  }

  std::string hex_of(std::string_view name) const {
    const MappedFile file(output);
    std::string hex;
    for (const Tensor& tensor : read_safetensors(file.bytes(), "output")) {
      if (tensor.name != name) continue;
      for (const std::byte byte : tensor.bytes) hex += fmt::format("{:02x}", std::to_integer<int>(byte));
    }
    return hex;
  }

  std::string npy_error(const std::string& bytes) const {
    return error_of([&] { const NpyReader reader(folder.write("bad.npy", bytes)); });
  }

  TempFolder folder;
  fs::path output = folder.path() / "tiles.bin";
  Reporter reporter;
};

TEST_F(Tiles, ReproduceTheGoldenVectors) {
  const Json cases = Json::parse(std::ifstream(LOWBIT_TEST_DATA "/vectors/tile_int4.json"))["cases"];
  ASSERT_EQ(cases.size(), 4U);
  for (const Json& item : cases) {
    pack(save(item["rows"], item["cols"], floats_from_hex(item["input"])), {.rows = item["tile_n"],
                                                                            .columns = item["tile_k"],
                                                                            .order = Tiling::Order::kn,
                                                                            .first_nibble = Tiling::Nibble::high,
                                                                            .scale = Tiling::Scale::tensor});
    EXPECT_EQ(hex_of("weight.tiles"), item["bytes"].get<std::string>());
    const uint32_t scale = std::stoul(item["scale"].get<std::string>(), nullptr, 16);
    EXPECT_EQ(hex_of("weight.scales"), fmt::format("{:08x}", __builtin_bswap32(scale)));
  }
}

TEST_F(Tiles, RoundTiesToEvenAndPadWithTheCodeForZero) {
  const fs::path source = save(1, 3, {-7, 2.5, 3.5});
  pack(source);
  EXPECT_EQ(hex_of("weight.tiles"), "a1888c88");
  pack(source, {.rows = 2, .columns = 2, .codes = Tiling::Codes::twos_complement});
  EXPECT_EQ(hex_of("weight.tiles"), "29000400");
}

TEST_F(Tiles, KeepCodesInRangeUnderZeroAndDenormalScales) {
  pack(save(2, 2, {0, 0x1p-149F, 0x1p-149F * 10, 0x1p-149F * -10}));
  EXPECT_EQ(hex_of("weight.tiles"), "881f");
}

TEST_F(Tiles, NameANanAndKeepTheOlderOutput) {
  pack(save(1, 2, {7, -7}));
  EXPECT_THAT(error_of([&] { pack(save(2, 2, {1, 2, NAN, 4})); }), HasSubstr("'weight' has a NaN at row 1, column 0"));
  EXPECT_EQ(hex_of("weight.tiles"), "1f88");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST_F(Tiles, NeverReplaceTheirSource) {
  const fs::path source = save(1, 2, {1, 2});
  fs::create_symlink(source, output);
  EXPECT_THAT(error_of([&] { pack(source); }), HasSubstr("is the input"));
}

TEST_F(Tiles, AreNotASource) {
  pack(save(1, 2, {1, 2}));
  EXPECT_THAT(error_of([&] { pack(output); }), HasSubstr("holds tiles for an accelerator"));
}

TEST_F(Tiles, RefuseNamesThatTheHeaderCannotHold) {
  const std::string two = bytes_of(1.0F, 2.0F);
  const auto error_for = [&](std::string_view name) {
    const std::string file = GgufBuilder().tensor("w", {2, 1}, 0, two).tensor(name, {2}, 0, two).build();
    return error_of([&] { pack(folder.write("model.gguf", file)); });
  };
  EXPECT_EQ(error_for("a \"quoted\" name"), "no error");
  EXPECT_THAT(error_for("w.scales"), HasSubstr("would be named 'w.scales'"));
  EXPECT_THAT(error_for("__metadata__"), HasSubstr("would be named"));
  EXPECT_THAT(error_for("\xff"), HasSubstr("not UTF-8"));
}

TEST_F(Tiles, NpyInFortranOrderIsReadInCOrder) {
  const std::string data = bytes_of(0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0);
  const NpyReader reader(folder.write("a.npy", npy(R"({"shape":(2L,3,2),"fortran_order":True,"descr":"<f8"})", data)));
  std::vector<float> values(7);
  reader.read(1, values);
  EXPECT_THAT(values, ElementsAre(6, 2, 8, 4, 10, 1, 7));
  EXPECT_THAT(error_of([&] { reader.read(6, values); }), HasSubstr("was asked for 7"));
}

TEST_F(Tiles, NpySizesAreChecked) {
  const auto error_for = [&](std::string_view shape) {
    return npy_error(npy(fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': {}}}", shape), "12345678"));
  };
  EXPECT_EQ(error_for("(2,)"), "no error");
  EXPECT_THAT(error_for("(3,)"), HasSubstr("truncated"));
  EXPECT_THAT(error_for("()"), HasSubstr("several arrays"));
  EXPECT_THAT(error_for("(4611686018427387906, 1)"), HasSubstr("impossibly large"));
  for (const char* shape : {"(-2,)", "(1 2)", "(,)", "2", "(99999999999999999999,)"}) {
    EXPECT_THAT(error_for(shape), HasSubstr("does not describe an array")) << shape;
  }
}

TEST_F(Tiles, DamagedNpyIsReadOrRefused) {
  const std::string file = npy("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 2), }\n", "12345678");
  for (size_t size = 0; size < file.size(); ++size) EXPECT_NE(npy_error(file.substr(0, size)), "no error") << size;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const std::string error = error_of([&] {
      const NpyReader reader(folder.write("mutated.npy", mutated(file, seed)));
      std::vector<float> values(reader.size());
      reader.read(0, values);
    });
    EXPECT_THAT(error, testing::AnyOf("no error", HasSubstr("mutated.npy")));
  }
}

std::string with_single_spaces(std::string text) {
  text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }), text.end());
  return text;
}

TEST(TileDrawing, FollowsTheEnginesLayout) {
  const auto draw = [](const Encoding& encoding) { return with_single_spaces(draw_layout({&encoding, 2})); };
  EXPECT_THAT(draw(encodings::kInt4), HasSubstr("scale\nn0 0-1\nn1 2-3\n"));
  EXPECT_THAT(draw(encodings::kInt4), HasSubstr("\nn1 8L 9L 10L 11L 8H 9H 10H 11H 16L "));
  EXPECT_THAT(draw(encodings::kInt5), HasSubstr("\nn0 4L+36:0 5L+37:0 6L+38:0 7L+39:0 4H+36:1 "));
  EXPECT_THAT(draw(encodings::kInt8), HasSubstr("\nn0 4 5 6 7 12 "));
  EXPECT_THAT(draw(encodings::kTritCodes), HasSubstr("\nn1 4:0-1 5:0-1 6:0-1 7:0-1 4:2-3 "));
  EXPECT_THAT(draw(encodings::kTritTriples), HasSubstr("\nn0 0L+8:0 0L+8:0 0L+8:0 0H+8:1 "));
  EXPECT_THAT(draw(encodings::kF32), HasSubstr("k0\nn0 0-3\nn1 4-7\n"));
  EXPECT_THAT(draw(encodings::kIq2Xs), AllOf(HasSubstr("\nn0 20+84:0 21+85:0 "), HasSubstr("sign255\n")));
  for (const Encoding* encoding : encodings::kAll) {
    EXPECT_THAT(draw(*encoding), HasSubstr(fmt::format("k{}\n", encoding->group - 1))) << encoding->name;
  }
}

}  // namespace
}  // namespace lowbit
