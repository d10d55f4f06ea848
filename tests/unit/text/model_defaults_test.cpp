#include "text/model_defaults.h"

#include <gtest/gtest.h>

#include "io/checkpoint.h"
#include "support/errors.h"
#include "support/temp_folder.h"
#include "text/tokenizer.h"
#include "unit/io/builders.h"

namespace lowbit {
namespace {

ModelDefaults defaults_of(const std::filesystem::path& path) {
  const Checkpoint checkpoint(path, Parts::text_only);
  return model_defaults(checkpoint, Tokenizer(checkpoint));
}

ModelDefaults gguf_defaults(GgufBuilder file) {
  file.key("tokenizer.ggml.model", GgufValue::string, counted("gpt2"))
      .key("tokenizer.ggml.pre", GgufValue::string, counted("gpt-2"))
      .array("tokenizer.ggml.tokens", GgufValue::string, 4,
             counted("a") + counted("<stop>") + counted("<|eot_id|>") + counted("<call>"))
      .array("tokenizer.ggml.token_type", GgufValue::i32, 4, bytes_of(1, 3, 3, 3))
      .array("tokenizer.ggml.merges", GgufValue::string, 0, "");
  return defaults_of(TempFolder().write("model.gguf", file.build()));
}

ModelDefaults folder_defaults(std::string_view generation, std::string_view config = "{}",
                              std::string_view tokenizer_config = "{}") {
  const TempFolder folder;
  folder.write("tokenizer.json", R"({"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "c": 2}, "merges": []},
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"}})");
  folder.write("generation_config.json", generation);
  folder.write("config.json", config);
  folder.write("tokenizer_config.json", tokenizer_config);
  return defaults_of(folder.path());
}

TEST(ModelDefaults, GgufStopsAtDeclaredAndWellKnownTokens) {
  EXPECT_EQ(gguf_defaults({}).stop_tokens, std::vector<Token>{2});
  GgufBuilder file;
  file.key("tokenizer.ggml.eos_token_id", GgufValue::u32, bytes_of(1))
      .key("tokenizer.ggml.eom_token_id", GgufValue::u32, bytes_of(3));
  EXPECT_EQ(gguf_defaults(file).stop_tokens, (std::vector<Token>{1, 2, 3}));
}

TEST(ModelDefaults, GgufSamplingReplacesOnlyWhatItStates) {
  GgufBuilder file;
  file.key("general.sampling.temp", GgufValue::f32, bytes_of(0.5F))
      .key("general.sampling.top_k", GgufValue::i32, bytes_of(20))
      .key("general.sampling.penalty_last_n", GgufValue::i32, bytes_of(-1));
  const SamplingOptions sampling = gguf_defaults(file).sampling;
  EXPECT_EQ(sampling.temperature, 0.5);
  EXPECT_EQ(sampling.top_k, 20U);
  EXPECT_EQ(sampling.penalty_window, kUnlimited);
  EXPECT_EQ(sampling.top_p, SamplingOptions().top_p);
}

TEST(ModelDefaults, AFolderStopsAtWhatAnyOfItsFilesNames) {
  EXPECT_EQ(folder_defaults(R"({"eos_token_id": [1, 0]})", R"({"eos_token_id": 1})").stop_tokens,
            (std::vector<Token>{0, 1}));
  EXPECT_EQ(folder_defaults("{}", R"({"text_config": {"eos_token_id": 1}})", R"({"eos_token": "c"})").stop_tokens,
            (std::vector<Token>{1, 2}));
  EXPECT_EQ(folder_defaults(R"({"eos_token_id": null})", "{}", R"({"eos_token": {"content": "b"}})").stop_tokens,
            std::vector<Token>{1});
}

TEST(ModelDefaults, AFolderSamplesAsTransformersWould) {
  EXPECT_EQ(folder_defaults(R"({"do_sample": false, "temperature": 0.6})").sampling.temperature, 0);
  const SamplingOptions sampling = folder_defaults(R"({"do_sample": true, "repetition_penalty": 1.1})").sampling;
  EXPECT_EQ(sampling.temperature, 1);
  EXPECT_EQ(sampling.top_k, 50U);
  EXPECT_EQ(sampling.repeat_penalty, 1.1);
  EXPECT_EQ(sampling.penalty_window, kUnlimited);
}

TEST(ModelDefaults, AValueOfTheWrongKindIsNamed) {
  for (const std::string key : {"eos_token_id", "do_sample", "top_p"}) {
    EXPECT_NE(error_of([&] { folder_defaults("{\"" + key + R"(": "1"})"); }).find(key), std::string::npos);
  }
}

}  // namespace
}  // namespace lowbit
