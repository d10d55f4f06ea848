#include "text/chat_template.h"

#include <string>
#include <utility>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "io/checkpoint.h"
#include "support/errors.h"
#include "support/temp_folder.h"

namespace lowbit {
namespace {

using testing::HasSubstr;

constexpr std::string_view kHello = R"([{"role": "user", "content": "hi"}])";

class ChatTemplateTest : public testing::Test {
 protected:
  ChatTemplateTest() {
    folder.write("config.json", "{}");
    folder.write("tokenizer.json", R"({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}})");
  }

  std::optional<ChatTemplate> load() {
    const Checkpoint checkpoint(folder.path(), Parts::text_only);
    return ChatTemplate::load(checkpoint, tokenizer.emplace(checkpoint));
  }

  std::string text(std::string_view messages = kHello, const ChatOptions& options = {}) {
    return load().value().apply(parse_json(messages, "messages"), options).text;
  }

  void use(std::string_view source) { folder.write("chat_template.jinja", source); }

  TempFolder folder;
  std::optional<Tokenizer> tokenizer;
};

TEST_F(ChatTemplateTest, FindsTheTemplateInOrder) {
  EXPECT_FALSE(load());
  folder.write("chat_template.json", R"({"chat_template": "processor"})");
  EXPECT_EQ(text(), "processor");
  folder.write("tokenizer_config.json", R"({"chat_template": "config"})");
  EXPECT_EQ(text(), "config");
  use("file");
  EXPECT_EQ(text(), "file");
}

TEST_F(ChatTemplateTest, ToolsPickTheirOwnTemplate) {
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "tool_use", "template": "{{ tools }}"},
      {"name": "rag", "template": "{% bad"}, {"name": "default", "template": "{{ add_generation_prompt }}"}]})");
  const Json tools = parse_json(R"([{"b": 1, "a": 2}])", "tools");
  EXPECT_EQ(text(kHello, {.add_generation_prompt = false}), "False");
  EXPECT_EQ(text(kHello, {.tools = &tools}), "[{'b': 1, 'a': 2}]");

  folder.write("tokenizer_config.json", R"({"chat_template": 3})");
  EXPECT_THAT(error_of([&] { load(); }), HasSubstr("chat_template in tokenizer_config.json"));
}

TEST_F(ChatTemplateTest, ReadsSpecialTokensInEverySpelling) {
  use("{{ bos_token }},{{ eos_token }},{{ pad_token is defined }},{{ boi_token }}");
  folder.write("tokenizer_config.json", R"({"bos_token": {"__type": "AddedToken", "content": "B"}, "eos_token": "E",
      "pad_token": null, "add_bos_token": true, "extra_special_tokens": {"boi_token": "I"}})");
  EXPECT_EQ(text(), "B,E,False,I");
  folder.write("special_tokens_map.json", R"({"bos_token": "b", "eos_token": {"content": "e"}})");
  EXPECT_EQ(text(), "b,e,False,I");
  folder.write("tokenizer_config.json", R"({"eos_token": "E", "added_tokens_decoder": {}})");
  EXPECT_EQ(text(), "b,E,False,");
}

TEST_F(ChatTemplateTest, AMacrosParameterDoesNotHideTheTools) {
  use("{% macro list(tools) %}{{ tools }}{% endmacro %}");
  EXPECT_FALSE(load()->can_show_tools());
  use("{% macro list(tools) %}{{ tools }}{% endmacro %}{{ list(tools) }}");
  EXPECT_TRUE(load()->can_show_tools());
}

TEST_F(ChatTemplateTest, KnowsHowThinkingIsSwitched) {
  use("{% set thinking = 'enable_thinking' %}{{ thinking }}");
  EXPECT_FALSE(load()->can_switch_thinking());
  for (const char* source : {"{{ enable_thinking }}", "{% set thinking = thinking %}{{ thinking }}"}) {
    use(source);
    EXPECT_TRUE(load()->can_switch_thinking());
    EXPECT_EQ(text() + text(kHello, {.think = true}) + text(kHello, {.think = false}), "TrueFalse");
  }
  use("[unused9]用户：{{ messages[0].content }}");
  EXPECT_TRUE(load()->can_switch_thinking());
  EXPECT_EQ(text(kHello, {.think = true}), "[unused9]用户：hi");
  EXPECT_EQ(text(kHello, {.think = false}), "[unused9]用户：hi /no_think");
}

TEST_F(ChatTemplateTest, JoinsTextPartsForATemplateThatNeedsStrings) {
  const char* parts =
      R"([{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}])";
  use("{{ messages[0].content | map(attribute='text') | join }}");
  EXPECT_EQ(text(parts), "ab");
  use("{{ '>' + messages[0].content }}");
  EXPECT_EQ(text(parts), ">a\nb");
}

TEST_F(ChatTemplateTest, KeepsTheDigitsOfAHugeInteger) {
  use("{{ messages[0].n }}");
  EXPECT_EQ(text(R"([{"role": "user", "content": "", "n": 18446744073709551615}])"), "18446744073709551615");
}

TEST_F(ChatTemplateTest, RefusesMalformedMessages) {
  use("text");
  const std::pair<const char*, const char*> cases[] = {
      {"{}", "must be an array"},
      {"[]", "at least one"},
      {R"([{"role": "user", "content": ""}, "hi"])", "message 2 must be an object"},
      {R"([{"content": "hi"}])", R"(needs a "role")"},
      {R"([{"role": "user"}])", R"(needs a "content")"},
      {R"([{"role": "user", "content": 1}])", "must be a string"},
      {R"([{"role": "user", "content": [{"type": "image_url"}]}])", "'image_url'"},
      {R"([{"role": "user", "content": ["hi"]}])", "each part"},
      {R"([{"role": "assistant", "tool_calls": "f"}])", R"("tool_calls")"},
  };
  for (const auto& one : cases) EXPECT_THAT(error_of([&] { text(one.first); }), HasSubstr(one.second));
  const Json tools = parse_json("[1]", "tools");
  EXPECT_THAT(error_of([&] { text(kHello, {.tools = &tools}); }), HasSubstr("tools must be an array of objects"));
}

}  // namespace
}  // namespace lowbit
