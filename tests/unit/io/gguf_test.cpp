#include <gmock/gmock.h>

#include "io/byte_reader.h"
#include "io/checkpoint.h"
#include "support/errors.h"
#include "support/temp_folder.h"
#include "unit/io/builders.h"

namespace lowbit {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr uint32_t kF32 = 0;
constexpr uint32_t kQ4_0 = 2;
constexpr uint32_t kQ8K = 15;

GgufBuilder sample() {
  GgufBuilder file;
  file.key("name", GgufValue::string, counted("tiny"))
      .key("flag", GgufValue::boolean, "\1")
      .key("count", GgufValue::i16, bytes_of(int16_t{-3}))
      .key("epsilon", GgufValue::f64, bytes_of(0.25))
      .array("tokens", GgufValue::string, 2, counted("a") + counted(""))
      .array("scores", GgufValue::f32, 2, bytes_of(1.5F, -2.0F))
      .array("sliding", GgufValue::boolean, 2, bytes_of(true, false))
      .array("nested", GgufValue::array, 1, bytes_of(GgufValue::u8, uint64_t{1}, 'x'))
      .tensor("matrix", {32, 3}, kQ4_0, std::string(54, 'm'))
      .tensor("norm", {2}, kF32, "12345678");
  return file;
}

GgufBuilder part(uint16_t index, uint16_t count = 2, int32_t total = 2) {
  GgufBuilder file;
  file.key("split.no", GgufValue::u16, bytes_of(index))
      .key("split.count", GgufValue::u16, bytes_of(count))
      .key("split.tensors.count", GgufValue::i32, bytes_of(total))
      .tensor("t" + std::to_string(index), {1}, kF32, std::string(4, static_cast<char>('0' + index)));
  return file;
}

class Gguf : public testing::Test {
 protected:
  Checkpoint open(std::string_view bytes, Parts parts = Parts::everything) {
    return Checkpoint(folder.write("model.gguf", bytes), parts);
  }
  std::string refusal(std::string_view bytes) {
    return error_of([&] { open(bytes); });
  }
  std::string refusal(const GgufBuilder& file) { return refusal(file.build()); }
  std::string folder_refusal() {
    return error_of([&] { return Checkpoint(folder.path()); });
  }

  TempFolder folder;
};

TEST_F(Gguf, ReadsMetadata) {
  const Checkpoint model = open(sample().build());
  const Metadata& metadata = model.metadata();
  EXPECT_EQ(metadata.string("name"), "tiny");
  EXPECT_EQ(metadata.boolean("flag"), true);
  EXPECT_EQ(metadata.integer("count"), -3);
  EXPECT_EQ(metadata.number("count"), -3.0);
  EXPECT_EQ(metadata.number("epsilon"), 0.25);
  EXPECT_THAT(*metadata.strings("tokens"), ElementsAre("a", ""));
  EXPECT_THAT(*metadata.numbers("scores"), ElementsAre(1.5F, -2.0F));
  EXPECT_THAT(*metadata.integers("sliding"), ElementsAre(1, 0));
  EXPECT_TRUE(metadata.is_array("nested"));
  EXPECT_FALSE(metadata.is_array("name"));
  EXPECT_FALSE(metadata.integer("absent"));
  EXPECT_THAT(error_of([&] { metadata.integer("epsilon"); }), HasSubstr("epsilon should be an integer"));
  EXPECT_THAT(error_of([&] { metadata.strings("scores"); }), HasSubstr("scores should be an array of strings"));
}

TEST_F(Gguf, KeepsRawEntriesInFileOrder) {
  const Checkpoint model = open(sample().build());
  std::vector<std::string> entries;
  for (const auto entry : model.gguf_headers()[0].raw_entries) entries.emplace_back(as_text(entry));
  EXPECT_EQ(entries, sample().entries);
}

TEST_F(Gguf, ReadsTensorsOutermostFirst) {
  const Checkpoint model = open(sample().build());
  const Tensor& matrix = *model.find_tensor("matrix");
  model.release(matrix.bytes);
  EXPECT_THAT(matrix.shape, ElementsAre(3, 32));
  EXPECT_EQ(matrix.format->name, "q4_0");
  EXPECT_EQ(as_text(matrix.bytes), std::string(54, 'm'));
  EXPECT_EQ(as_text(model.find_tensor("norm")->bytes), "12345678");
  EXPECT_EQ(model.find_tensor("absent"), nullptr);
  EXPECT_FALSE(model.read_text("config.json"));
}

TEST_F(Gguf, ReadsVersion2AndOtherAlignments) {
  GgufBuilder file;
  file.version = 2;
  file.alignment = 256;
  file.key("general.alignment", GgufValue::u32, bytes_of(256))
      .tensor("a", {1}, kF32, "aaaa")
      .tensor("b", {1}, kF32, "bbbb");
  EXPECT_EQ(as_text(open(file.build()).find_tensor("b")->bytes), "bbbb");
  for (const int bad : {0, 48}) {
    EXPECT_THAT(refusal(sample().key("general.alignment", GgufValue::u32, bytes_of(bad))), HasSubstr("power of two"));
  }
}

TEST_F(Gguf, TextNeedsNoTensorData) {
  EXPECT_TRUE(open(GgufBuilder().key("a", GgufValue::u8, "x").build()).tensors().empty());
  const std::string file = sample().tensor("odd", {256}, kQ8K, "").build();
  EXPECT_EQ(open(file.substr(0, file.size() - 90), Parts::text_only).metadata().string("name"), "tiny");
}

TEST_F(Gguf, RefusesATypeThatWeLack) {
  EXPECT_THAT(refusal(sample().tensor("odd", {256}, kQ8K, "")),
              AllOf(HasSubstr("tensor odd"), HasSubstr("Q8_K"), HasSubstr("Q4_K")));
  EXPECT_THAT(refusal(sample().tensor("a\n\x1b", {1}, 97, "")), AllOf(HasSubstr("type 97"), HasSubstr("a\\x0a\\x1b")));
}

TEST_F(Gguf, TellsCollidingTypesApartBySize) {
  const auto file = [](uint32_t type, size_t size) {
    return sample().tensor("w", {256, 16}, type, std::string(size, 'w')).tensor("last", {1}, kF32, "1234").build();
  };
  EXPECT_EQ(open(file(42, 1152)).find_tensor("w")->format->name, "q2_0");
  EXPECT_EQ(open(file(42, 1088)).find_tensor("w")->format->name, "q2_0_g128");
  EXPECT_EQ(open(file(36, 1056)).find_tensor("w")->bytes.size(), 1056);
  EXPECT_THAT(refusal(file(38, 1056)), HasSubstr("TL1"));
  EXPECT_THAT(refusal(file(39, 896)), HasSubstr("TL2"));
  EXPECT_THAT(refusal(file(42, 896)), HasSubstr("TL2"));
  EXPECT_EQ(open(file(39, 2176)).find_tensor("w")->format->name, "mxfp4");
}

TEST_F(Gguf, RefusesInconsistentHeaders) {
  const auto followed = [](size_t size) {
    return sample().tensor("a", {16}, kF32, std::string(size, 'a')).tensor("b", {1}, kF32, "bbbb");
  };
  EXPECT_THAT(refusal(followed(32)), HasSubstr("tensor a takes 64 bytes but overlaps"));
  EXPECT_THAT(refusal(followed(96)), HasSubstr("tensor a takes 64 bytes but its place ends after 96"));
  EXPECT_THAT(refusal(sample().build() + std::string(32, 'x')), HasSubstr("tensor norm takes 8 bytes"));
  EXPECT_THAT(refusal(sample().tensor("norm", {1}, kF32, "1234")), HasSubstr("norm appears twice"));
  EXPECT_THAT(refusal(sample().key("flag", GgufValue::u8, "x")), HasSubstr("'flag' appears twice"));
  EXPECT_THAT(refusal(sample().tensor("a", {1ULL << 32, 1ULL << 32}, kF32, "")), HasSubstr("impossibly large"));
  EXPECT_THAT(refusal(sample().tensor("a", {16, 2}, kQ4_0, std::string(18, 'a'))), HasSubstr("not a multiple"));
  EXPECT_THAT(refusal(sample().tensor("a", {1, 1, 1, 1, 1}, kF32, "aaaa")), HasSubstr("dimensions"));
  EXPECT_THAT(refusal(sample().array("a", GgufValue::u64, 1ULL << 61, "")), HasSubstr("truncated"));
  EXPECT_THAT(refusal("GGUF" + bytes_of(3, UINT64_MAX, UINT64_MAX)), HasSubstr("the limit is"));
  std::string deep;
  for (int i = 0; i < 100; ++i) deep += bytes_of(GgufValue::array, uint64_t{1});
  EXPECT_THAT(refusal(sample().key("a", GgufValue::array, deep)), HasSubstr("nest too deeply"));
}

TEST_F(Gguf, SaysWhatAForeignFileIs) {
  EXPECT_THAT(refusal(kLfsPointer), HasSubstr("Git LFS"));
  EXPECT_THAT(refusal("\n<!DOCTYPE html><html>"), HasSubstr("HTML page"));
  EXPECT_THAT(refusal("tjgg and so on"), HasSubstr("old GGML"));
  EXPECT_THAT(refusal("GGUF" + bytes_of(3 << 24)), HasSubstr("big-endian"));
  EXPECT_THAT(refusal("GGUF" + bytes_of(1)), HasSubstr("version 1"));
  EXPECT_THAT(refusal("hi"), HasSubstr("not a GGUF file or"));
  EXPECT_THAT(error_of([&] { return Checkpoint(folder.path() / "absent.gguf"); }), HasSubstr("does not exist"));
}

TEST_F(Gguf, EveryCutIsCalledTruncated) {
  const std::string file = sample().build();
  for (size_t size = 0; size < file.size(); ++size) {
    ASSERT_THAT(refusal(file.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST_F(Gguf, AMutatedFileOpensOrIsRefusedInOneLine) {
  const std::string file = sample().build();
  for (uint32_t seed = 0; seed < 2000; ++seed) {
    const std::string message = error_of([&] {
      const std::string damaged = mutated(file, seed);
      const Checkpoint model = open(damaged);
      for (const Tensor& tensor : model.tensors()) EXPECT_THAT(damaged, HasSubstr(std::string(as_text(tensor.bytes))));
      model.metadata().strings("tokens");
      model.metadata().numbers("scores");
    });
    ASSERT_THAT(message, Not(HasSubstr("\n"))) << seed;
  }
}

TEST_F(Gguf, OpensASplitModelFromAnyPart) {
  const auto first = folder.write("m-00001-of-00002.gguf", part(0).build());
  EXPECT_THAT(folder_refusal(), AllOf(HasSubstr("missing shard"), HasSubstr("m-00002-of-00002.gguf")));
  EXPECT_EQ(Checkpoint(first, Parts::text_only).metadata().integer("split.count"), 2);

  const auto second = folder.write("m-00002-of-00002.gguf", part(1).build());
  for (const auto& path : {first, second, folder.path()}) {
    const Checkpoint model(path);
    EXPECT_EQ(model.metadata().integer("split.no"), 0);
    EXPECT_EQ(as_text(model.find_tensor("t0")->bytes), "0000");
    EXPECT_EQ(as_text(model.find_tensor("t1")->bytes), "1111");
  }
}

TEST_F(Gguf, RefusesPartsThatDoNotBelongTogether) {
  const auto with_second = [&](std::string_view bytes) {
    folder.write("m-00002-of-00002.gguf", bytes);
    return folder_refusal();
  };
  folder.write("m-00001-of-00002.gguf", part(0).build());
  EXPECT_THAT(with_second(part(0).build()), HasSubstr("is part 1 of 2"));
  EXPECT_THAT(with_second(part(1, 3).build()), HasSubstr("is part 2 of 3"));
  EXPECT_THAT(with_second(part(1, 2, 5).build()), HasSubstr("split.tensors.count is 5"));
  EXPECT_THAT(with_second(kLfsPointer), HasSubstr("00002.gguf is a Git LFS"));
  EXPECT_THAT(refusal(part(0)), HasSubstr("original names"));
  EXPECT_EQ(open(part(0, 0).build()).tensors().size(), 1);
}

TEST_F(Gguf, AFolderMeansItsOneModel) {
  folder.write("config.json", "{}");
  folder.write("mmproj-f16.gguf", "");
  const auto path = folder.write("a.gguf", sample().build());
  EXPECT_EQ(Checkpoint(folder.path()).path(), path);
  folder.write("b.gguf", "");
  EXPECT_THAT(folder_refusal(), HasSubstr("name one of them: a.gguf, b.gguf"));
}

}  // namespace
}  // namespace lowbit
