#ifdef LOWBIT_HUB

#include <gmock/gmock.h>

#include "io/hub/plan.h"
#include "support/errors.h"

namespace lowbit::hub {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

Plan plan(const Files& files, const std::string& selector = "", Parts parts = Parts::everything,
          const std::string& index = "") {
  return plan_model(files, {"owner/name", selector}, parts, [&](const std::string&) { return index; });
}

std::string refusal(const Files& files, const std::string& selector = "", const std::string& index = "") {
  return error_of([&] { plan(files, selector, Parts::everything, index); });
}

Files many_ggufs() {
  return {"README.md",        "config.json",   "m-BF16.gguf",      "m-IQ2_XXS.gguf", "m-Q4_0.gguf",
          "m-Q4_0_4_4.gguf",  "m-Q4_K_M.gguf", "m-Q6_K.gguf",      "m-Q6_K_L.gguf",  "m-Q8_0.gguf",
          "mmproj-Q8_0.gguf", "imatrix.gguf",  "m-UD-Q4_K_XL.gguf"};
}

TEST(HubName, TakesOnlyWhatTheHubAllows) {
  EXPECT_EQ(parse_name("Qwen/Qwen2.5-0.5B_x")->repository, "Qwen/Qwen2.5-0.5B_x");
  EXPECT_EQ(parse_name("a/b:sub/c.gguf")->selector, "sub/c.gguf");
  for (const char* text : {"", "a", "a/", "/a", "./a", "C:/a", "D:a", ".. /a", "../a", "a/..", "a/b/c", "a/b:", "a b/c",
                           "a--b/c", "a/b?c", "a./b"}) {
    EXPECT_FALSE(parse_name(text)) << text;
  }
}

TEST(HubName, TakesTheAddressesThatPeopleCopy) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"hf.co/a/b", "", "main"},
      {"hf.co/a/b:Q8_0", "Q8_0", "main"},
      {"hf.co/a/b:latest", "", "main"},
      {"huggingface.co/a/b/", "", "main"},
      {"HTTPS://www.HuggingFace.co/a/b?library=transformers#usage", "", "main"},
      {"https://huggingface.co/a/b?x=1&show_file_info=Q8_0%2Fm.gguf", "Q8_0/m.gguf", "main"},
      {"https://huggingface.co/a/b/tree/v1.0", "", "v1.0"},
      {"https://huggingface.co/a/b/tree/main/Q8_0/", "Q8_0/", "main"},
      {"https://huggingface.co/a/b/blob/main/config.json", "", "main"},
      {"https://huggingface.co/a/b/blob/main/sub/config.json", "sub/config.json", "main"},
      {"https://huggingface.co/a/b/resolve/main/m%20%231.gguf?download=true", "m #1.gguf", "main"},
      {"https://huggingface.co/a/b/blob/refs%2Fpr%2F3/m.gguf", "m.gguf", "refs/pr/3"},
      {"https://huggingface.co/a/b/resolve/refs/pr/3/m.gguf", "m.gguf", "refs/pr/3"},
  };
  for (const auto& [text, selector, revision] : cases) {
    EXPECT_THAT(parse_name(text), testing::Optional(testing::FieldsAre("a/b", selector, revision))) << text;
    EXPECT_FALSE(looks_like_file(text)) << text;
  }
  for (const char* text : {"hf.co/a", "https://a/b", "https://example.com/a/b", "https://hf.co.example.com/a/b",
                           "hf.co/datasets/a/b", "hf.co/a/b/discussions/1", "hf.co/a/b/tree", "hf.co/a/b/tree/..%2Fx",
                           "hf.co/a/b/blob/main/%2E%2E/m.gguf", "hf.co/a/b/tree/x%00y"}) {
    EXPECT_FALSE(parse_name(text)) << text;
  }
}

TEST(HubName, PathsStayInsideTheirFolder) {
  for (const char* path : {"a.gguf", "Q8_0/a b.gguf", "a..b", "模型.gguf"}) EXPECT_TRUE(is_safe_path(path)) << path;
  for (const char* path : {"", "/a", "..", "../a", "a/../../b", "a/", "a//b", "./a", "a\\b", "a\x1b[2J", "\xC2\x9B"}) {
    EXPECT_FALSE(is_safe_path(path)) << path;
  }
}

TEST(HubGguf, ReadsTagsAsPublishersSpellThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"Llama-3.2-1B-Instruct-Q4_K_M.gguf", "Q4_K_M"},
      {"llama-2-7b-chat.Q5_K_S.gguf", "Q5_K_S"},
      {"qwen2.5-0.5b-instruct-fp16.gguf", "FP16"},
      {"Model.i1-IQ3_XXS.gguf", "IQ3_XXS"},
      {"model_q4_0_imatrix.gguf", "Q4_0"},
      {"model-f16-q8_0.gguf", "Q8_0"},
      {"ggml-model-i2_s.gguf", "I2_S"},
      {"Q6_K/model-00001-of-00002.gguf", "Q6_K"},
      {"Qwen3-8B.gguf", ""},
  };
  for (const auto& [path, tag] : cases) EXPECT_EQ(gguf_models({path}).at(0).tag, tag) << path;
}

TEST(HubGguf, TakesQ4KMAndSaysSo) {
  EXPECT_THAT(plan(many_ggufs()).weights, ElementsAre("m-Q4_K_M.gguf"));
  EXPECT_THAT(plan(many_ggufs()).notice, HasSubstr("Q4_K_M"));
  EXPECT_EQ(plan(many_ggufs(), "", Parts::text_only).entry, "m-Q4_K_M.gguf");
  EXPECT_EQ(plan({"m-UD-Q4_K_M.gguf", "model-Q4_K_M.gguf"}).entry, "model-Q4_K_M.gguf");
}

TEST(HubGguf, OtherwiseTakesTheNextBestThatWeHave) {
  EXPECT_EQ(plan({"m-F16.gguf", "m-Q2_K.gguf", "m-Q8_0.gguf", "m-IQ3_M.gguf"}).entry, "m-Q8_0.gguf");
  EXPECT_EQ(plan({"a-IQ4_K.gguf", "mmproj-F16.gguf", "model.gguf"}).entry, "model.gguf");
  EXPECT_EQ(plan({"m-IQ1_S.gguf", "m-IQ3_M.gguf", "m-Q2_K.gguf"}).entry, "m-IQ3_M.gguf");
  EXPECT_EQ(plan({"m-f16.gguf", "m-tl2.gguf", "m-TQ1_0.gguf", "m-i2_s.gguf"}).entry, "m-i2_s.gguf");
  EXPECT_EQ(plan({"model.gguf"}).notice, "");
}

TEST(HubGguf, RanksAnyTagByItsBits) {
  Files files;
  // Each is a better default than all before it.
  for (const char* tag : {"q2", "q3", "fp16", "q8", "Q8_0", "q5", "Q5_K_M", "UD-Q4_K_XL", "q4", "MXFP4", "Q4_0"}) {
    const std::string path = fmt::format("m-{}.gguf", tag);
    files.insert(path);
    EXPECT_EQ(plan(files).entry, path);
  }
  EXPECT_EQ(plan(many_ggufs(), "q4").entry, "m-Q4_K_M.gguf");
}

TEST(HubGguf, SelectsByTagOrNameInAnyCase) {
  const std::pair<const char*, const char*> cases[] = {
      {"q8_0", "m-Q8_0.gguf"},        {"Q6_K", "m-Q6_K.gguf"},        {"Q4_0", "m-Q4_0.gguf"},
      {"m-BF16.gguf", "m-BF16.gguf"}, {"M-bf16.GGUF", "m-BF16.gguf"}, {"ud-q4_k_xl", "m-UD-Q4_K_XL.gguf"},
  };
  for (const auto& [selector, file] : cases) EXPECT_EQ(plan(many_ggufs(), selector).entry, file) << selector;
  EXPECT_EQ(plan(many_ggufs(), "q8_0").notice, "");
  EXPECT_THAT(refusal(many_ggufs(), "F16"), AllOf(HasSubstr("\"F16\""), HasSubstr("Q4_K_M, Q4_0")));
  EXPECT_THAT(refusal(many_ggufs(), "mmproj-Q8_0.gguf"), HasSubstr("no GGUF file that matches"));
}

TEST(HubGguf, RefusesATypeThatWeLackAndNamesAFileThatWorks) {
  const auto refuse = [](const Files& files) {
    return error_of([&] { refuse_type(gguf_models(files), "m-IQ2_XXS.gguf", "IQ2_BN", {"owner/name"}); });
  };
  EXPECT_THAT(refuse(many_ggufs()), AllOf(HasSubstr("type IQ2_BN"), HasSubstr("owner/name:m-Q4_K_M.gguf")));
  EXPECT_THAT(refuse({"m-IQ2_XXS.gguf", "m-IQ4_K.gguf"}), HasSubstr("use a repository"));
}

TEST(HubGguf, TakesEveryPartOfASplitFile) {
  const std::string first = "Q8_0/m-Q8_0-00001-of-00002.gguf";
  const std::string second = "Q8_0/m-Q8_0-00002-of-00002.gguf";
  for (const char* selector : {"", "Q8_0", "Q8_0/", "m-Q8_0-00002-of-00002.gguf"}) {
    EXPECT_THAT(plan({first, second}, selector).weights, ElementsAre(first, second));
    EXPECT_EQ(plan({first, second}, selector).entry, first);
  }
  EXPECT_THAT(refusal({first}), HasSubstr("missing the shard " + second));
}

TEST(HubFolder, TakesOnlyWhatIsNeeded) {
  const Files files = {"config.json",       "tokenizer.json",    "tokenizer.model",  "chat_template.jinja",
                       "model.safetensors", "pytorch_model.bin", "onnx/config.json", "m-Q4_K_M.gguf"};
  EXPECT_THAT(plan(files).small_files, UnorderedElementsAre("config.json", "tokenizer.json", "chat_template.jinja"));
  EXPECT_THAT(plan(files).weights, ElementsAre("model.safetensors"));
  EXPECT_THAT(plan(files, "", Parts::text_only).weights, ElementsAre());
  EXPECT_THAT(plan({"config.json", "tokenizer.model", "model.safetensors"}, "", Parts::text_only).small_files,
              UnorderedElementsAre("config.json", "tokenizer.model"));
  EXPECT_THAT(refusal({"config.json", "pytorch_model.bin"}), HasSubstr("only as pytorch_model.bin"));
  EXPECT_THAT(refusal({"config.json", "onnx/model.safetensors"}), HasSubstr("neither GGUF files nor"));
}

TEST(HubFolder, TakesTheShardsThatTheIndexNames) {
  const Files files = {"config.json", "model.safetensors.index.json", "a.safetensors", "consolidated.safetensors"};
  const auto index = [](const std::string& shard) { return R"({"weight_map": {"w": ")" + shard + "\"}}"; };
  const Plan taken = plan(files, "", Parts::everything, "\xEF\xBB\xBF" + index("a.safetensors"));
  EXPECT_THAT(taken.small_files, ElementsAre("config.json", "model.safetensors.index.json"));
  EXPECT_THAT(taken.weights, ElementsAre("a.safetensors"));
  EXPECT_THAT(refusal(files, "", index("b.safetensors")), HasSubstr("missing the shard b.safetensors"));
  EXPECT_THAT(refusal(files, "", index("../a.safetensors")), HasSubstr("outside its folder"));
  EXPECT_THAT(refusal(files, "", "[]"), HasSubstr("no weight_map"));
}

}  // namespace
}  // namespace lowbit::hub

#endif  // LOWBIT_HUB
