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
  for (const char* text : {"", "a", "a/", "/a", "./a", "../a", "a/..", "a/b/c", "a/b:", "a b/c", "a--b/c", "a/b?c"}) {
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
  EXPECT_THAT(plan(many_ggufs()).files, ElementsAre("m-Q4_K_M.gguf"));
  EXPECT_THAT(plan(many_ggufs()).notice, HasSubstr("Q4_K_M"));
  EXPECT_EQ(plan(many_ggufs(), "", Parts::text_only).entry, "m-Q4_K_M.gguf");
  EXPECT_EQ(plan({"m-UD-Q4_K_M.gguf", "model-Q4_K_M.gguf"}).entry, "model-Q4_K_M.gguf");
}

TEST(HubGguf, OtherwiseTakesTheNextBestThatWeHave) {
  EXPECT_EQ(plan({"m-F16.gguf", "m-Q2_K.gguf", "m-Q8_0.gguf", "m-IQ3_M.gguf"}).entry, "m-Q8_0.gguf");
  EXPECT_EQ(plan({"a-IQ1_S.gguf", "mmproj-F16.gguf", "model.gguf"}).entry, "model.gguf");
  EXPECT_EQ(plan({"m-f16.gguf", "m-tl2.gguf", "m-TQ1_0.gguf", "m-i2_s.gguf"}).entry, "m-i2_s.gguf");
  EXPECT_EQ(plan({"model.gguf"}).notice, "");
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
  EXPECT_THAT(refusal(many_ggufs(), "iq2_xxs"), AllOf(HasSubstr("IQ2_XXS"), HasSubstr("owner/name:m-Q4_K_M.gguf")));
  EXPECT_THAT(refusal(many_ggufs(), "m-Q4_0_4_4.gguf"), HasSubstr("type Q4_0_4_4"));
  EXPECT_THAT(refusal({"m-IQ3_M.gguf"}), HasSubstr("use a repository"));
}

TEST(HubGguf, TakesEveryPartOfASplitFile) {
  const std::string first = "Q8_0/m-Q8_0-00001-of-00002.gguf";
  const std::string second = "Q8_0/m-Q8_0-00002-of-00002.gguf";
  for (const char* selector : {"", "Q8_0", "m-Q8_0-00002-of-00002.gguf"}) {
    EXPECT_THAT(plan({first, second}, selector).files, ElementsAre(first, second));
    EXPECT_EQ(plan({first, second}, selector).entry, first);
  }
  EXPECT_THAT(refusal({first}), HasSubstr("missing the shard " + second));
}

TEST(HubFolder, TakesOnlyWhatIsNeeded) {
  const Files files = {"config.json",       "tokenizer.json",    "tokenizer.model",  "chat_template.jinja",
                       "model.safetensors", "pytorch_model.bin", "onnx/config.json", "m-Q4_K_M.gguf"};
  EXPECT_THAT(plan(files).files,
              UnorderedElementsAre("config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors"));
  EXPECT_THAT(plan({"config.json", "tokenizer.model", "model.safetensors"}, "", Parts::text_only).files,
              UnorderedElementsAre("config.json", "tokenizer.model"));
  EXPECT_THAT(refusal({"config.json", "pytorch_model.bin"}), HasSubstr("model.safetensors"));
}

TEST(HubFolder, TakesTheShardsThatTheIndexNames) {
  const Files files = {"config.json", "model.safetensors.index.json", "a.safetensors", "consolidated.safetensors"};
  const auto index = [](const std::string& shard) { return R"({"weight_map": {"w": ")" + shard + "\"}}"; };
  EXPECT_THAT(plan(files, "", Parts::everything, index("a.safetensors")).files,
              ElementsAre("config.json", "model.safetensors.index.json", "a.safetensors"));
  EXPECT_THAT(refusal(files, "", index("b.safetensors")), HasSubstr("missing the shard b.safetensors"));
  EXPECT_THAT(refusal(files, "", index("../a.safetensors")), HasSubstr("outside its folder"));
  EXPECT_THAT(refusal(files, "", "[]"), HasSubstr("no weight_map"));
}

}  // namespace
}  // namespace lowbit::hub

#endif  // LOWBIT_HUB
