#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "io/byte_reader.h"
#include "io/checkpoint.h"
#include "support/errors.h"
#include "support/temp_folder.h"
#include "unit/io/builders.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string sample_tensors() {
  return counted(R"({"__metadata__":{"format":"pt"},"w":{"dtype":"BF16","shape":[2,3],"data_offsets":[1,13]},)"
                 R"("mask":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}  )") +
         "maabbccddeeff";
}

std::string one_tensor(const std::string& name, const std::string& fields = R"("shape":[1],"data_offsets":[0,4])") {
  return counted("{\"" + name + R"(":{"dtype":"F32",)" + fields + "}}") + "1234";
}

class ModelFolder : public testing::Test {
 protected:
  ModelFolder() { folder.write("config.json", R"({"layers": 2})"); }

  Checkpoint open(Parts parts = Parts::everything) const { return Checkpoint(folder.path(), parts); }
  std::string refusal() const {
    return error_of([&] { open(); });
  }
  std::string refusal(std::string_view weights) const {
    folder.write("model.safetensors", weights);
    return refusal();
  }
  void write_index(const Json& weight_map) const {
    folder.write("model.safetensors.index.json", Json{{"weight_map", weight_map}}.dump());
  }

  TempFolder folder;
};

TEST_F(ModelFolder, ReadsTensorsGivenTheFolderOrAFileOfIt) {
  folder.write("consolidated.safetensors", "ignored");
  for (const auto& path :
       {folder.path(), folder.path() / "config.json", folder.write("model.safetensors", sample_tensors())}) {
    const Checkpoint model(path);
    EXPECT_EQ(model.container(), Container::hugging_face);
    EXPECT_EQ(model.read_json("config.json")["layers"], 2);
    EXPECT_TRUE(model.read_json("absent.json").is_null());
    const Tensor& weights = *model.find_tensor("w");
    EXPECT_EQ(weights.format->name, "bf16");
    EXPECT_THAT(weights.shape, ElementsAre(2, 3));
    EXPECT_EQ(as_text(weights.bytes), "aabbccddeeff");
    EXPECT_EQ(model.find_tensor("mask")->format, nullptr);
    EXPECT_EQ(model.find_tensor("mask")->type_name, "U8");
  }
}

TEST_F(ModelFolder, FollowsAnIndexThroughSymbolicLinks) {
  const TempFolder blobs;
  write_index({{"a", "one.safetensors"}, {"b", "two.safetensors"}});
  folder.write("consolidated.safetensors", "ignored");
  fs::create_symlink(blobs.write("1", one_tensor("a")), folder.path() / "one.safetensors");
  fs::create_symlink(blobs.path() / "2", folder.path() / "two.safetensors");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("missing shard"), HasSubstr("two.safetensors")));
  EXPECT_TRUE(open(Parts::text_only).read_text("config.json"));
  blobs.write("2", kLfsPointer);
  EXPECT_THAT(refusal(), HasSubstr("two.safetensors is a Git LFS"));
  blobs.write("2", one_tensor("c"));
  EXPECT_THAT(refusal(), HasSubstr("tensor b, which no shard holds"));
  blobs.write("2", one_tensor("b"));
  EXPECT_EQ(open().tensors().size(), 2);
}

TEST_F(ModelFolder, AnIndexCannotLeaveItsFolder) {
  const TempFolder other;
  const fs::path outside = other.write("x.safetensors", one_tensor("a"));
  for (const fs::path& name : {outside, outside.lexically_relative(folder.path())}) {
    write_index({{"a", name.native()}});
    EXPECT_THAT(refusal(), HasSubstr("outside its folder"));
  }
}

TEST_F(ModelFolder, FindsNumberedShardsWithoutAnIndex) {
  folder.write("consolidated.safetensors", "ignored");
  folder.write("model-00002-of-00002.safetensors", one_tensor("b"));
  EXPECT_THAT(refusal(), AllOf(HasSubstr("missing shard"), HasSubstr("model-00001-of-00002.safetensors")));
  folder.write("model-00001-of-00002.safetensors", one_tensor("b"));
  EXPECT_THAT(refusal(), HasSubstr("b appears twice"));
  folder.write("model-00001-of-00002.safetensors", one_tensor("a"));
  EXPECT_EQ(open().tensors().size(), 2);
}

TEST_F(ModelFolder, SaysWhatIsLacking) {
  EXPECT_THAT(refusal(), HasSubstr("no weights"));
  folder.write("pytorch_model.bin", "");
  EXPECT_THAT(refusal(), HasSubstr("save_pretrained"));
  fs::remove(folder.path() / "config.json");
  folder.write("tokenizer.json", kLfsPointer);
  EXPECT_THAT(refusal(), HasSubstr("no config.json"));
  EXPECT_THAT(error_of([&] { open(Parts::text_only).read_json("tokenizer.json"); }), HasSubstr("Git LFS"));
}

TEST_F(ModelFolder, ReadsAConfigSavedOnWindows) {
  folder.write("config.json", std::string_view("\xFF\xFE[\0\r\0\n\0"
                                               "7\0]\0",
                                               12));
  EXPECT_EQ(open(Parts::text_only).read_json("config.json").dump(), "[7]");
}

TEST_F(ModelFolder, RefusesInconsistentHeaders) {
  EXPECT_THAT(refusal("some other kind of file"), HasSubstr("not a safetensors file"));
  EXPECT_THAT(refusal(one_tensor("a", R"("shape":[2],"data_offsets":[0,4])")), HasSubstr("4 bytes for 2 values"));
  EXPECT_THAT(refusal(one_tensor("a", R"("shape":[-1],"data_offsets":[0,4])")), HasSubstr("lacks a valid"));
  EXPECT_THAT(refusal(one_tensor("a", R"("shape":[1],"data_offsets":[4,0])")), HasSubstr("lacks a valid"));
  EXPECT_THAT(refusal(one_tensor("a", R"("shape":[4294967296,4294967296],"data_offsets":[0,0])")),
              HasSubstr("impossibly large"));
}

TEST_F(ModelFolder, EveryCutIsCalledTruncated) {
  const std::string file = sample_tensors();
  for (size_t size = 0; size < file.size(); ++size) {
    ASSERT_THAT(refusal(file.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST_F(ModelFolder, AMutatedFileOpensOrIsRefusedInOneLine) {
  for (uint32_t seed = 0; seed < 2000; ++seed) {
    ASSERT_THAT(refusal(mutated(sample_tensors(), seed)), Not(HasSubstr("\n"))) << seed;
  }
}

}  // namespace
}  // namespace lowbit
