#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "unit/chat/replies.h"

namespace lowbit {
namespace {

/// "reasoning|content|name arguments|..."
std::string parts_of(std::string_view text, std::string_view dialect_name = "hermes",
                     Thinking thinking = Thinking::may_begin) {
  const Dialect& dialect = dialect_named(dialect_name);
  const Json schema = Json::parse(R"({"properties": {"s": {"type": "string"}, "n": {"type": "integer"},
      "either": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 5}, {"type": "null"}]}}})");
  ReplyLayout layout{.frame = dialect.frame,
                     .thinking = thinking,
                     .forms = dialect.forms,
                     .tools = {"f", "ff"},
                     .types = {PropertyTypes(schema), PropertyTypes(schema)}};
  std::ranges::copy(untagged_forms(dialect), std::back_inserter(layout.forms));
  const ChatReply reply = parse_in_any_pieces(text, layout);
  std::string parts = reply.reasoning + '|' + reply.content;
  for (const ToolCall& call : reply.calls) parts += '|' + call.name + ' ' + call.arguments;
  return parts;
}

TEST(ReplyParser, LeavesPlainTextAsItIs) {
  for (const std::string text :
       {" a <b> \n", "<thin", "\n", "x <tool_cal", "a </think> b", "{\"name\": \"Ada\"}", "```json\n[1]```"}) {
    EXPECT_EQ(parts_of(text), '|' + text);
  }
}

TEST(ReplyParser, TakesThinkingFromTheStartOnly) {
  EXPECT_EQ(parts_of("\n<think>\na b\n</think>\n\nc <think>"), "a b|c <think>");
  EXPECT_EQ(parts_of("<think></think>"), "|");
  EXPECT_EQ(parts_of("\na</thi", "hermes", Thinking::has_begun), "a</thi|");
  EXPECT_EQ(parts_of(R"(<think><tool_call>{"name":"f","arguments":{}}</think>x)"),
            R"(<tool_call>{"name":"f","arguments":{}}|x)");
}

TEST(ReplyParser, LeavesJsonArgumentsAsTheyAreWritten) {
  EXPECT_EQ(
      parts_of(
          R"(a <tool_call>{"name": "ff", "arguments": {"s": "\"}</tool_call>","n":[123456789012345678901234, 1.50]}}</tool_call>)"),
      R"(|a|ff {"s": "\"}</tool_call>","n":[123456789012345678901234, 1.50]})");
}

TEST(ReplyParser, ACutCallIsTextAndTheCallsBeforeItStay) {
  const std::string first = R"(<tool_call>[{"name": "f", "arguments": {}})";
  EXPECT_EQ(parts_of(R"(<tool_call>{"name": "f", "argu)"), R"(|<tool_call>{"name": "f", "argu)");
  EXPECT_EQ(parts_of(first + "]</tool_"), "||f {}");
  EXPECT_EQ(parts_of(first + R"(, {"name": "f", "arguments": {"s": "x)"),
            R"(|}, {"name": "f", "arguments": {"s": "x|f {})");
}

TEST(ReplyParser, AnUntaggedCallCountsOnlyIfItIsTheWholeReply) {
  const std::string call = R"({"name": "f", "arguments": {"n": 1}})";
  for (const std::string& text : {call, " " + call + "\n", "```json\n" + call + "\n```", "[" + call + "]"}) {
    EXPECT_EQ(parts_of(text, "glm"), R"(||f {"n": 1})");
  }
  EXPECT_EQ(parts_of(call + "\n" + call), R"(||f {"n": 1}|f {"n": 1})");
  for (const std::string& text :
       {call + " is how.", "Try " + call, "```\n" + call, std::string(R"({"name": "g", "arguments": {}})")}) {
    EXPECT_EQ(parts_of(text), '|' + text);
  }
}

TEST(ReplyParser, TheSchemaGivesBareValuesTheirTypes) {
  const auto arguments = [](const std::string& name, const std::string& value) {
    return parts_of("<tool_call>\n<function=f>\n<parameter=" + name + ">\n" + value +
                        "\n</parameter>\n</function>\n</tool_call>",
                    "qwen-xml")
        .substr(4);
  };
  EXPECT_EQ(arguments("s", "12"), R"({"s": "12"})");
  EXPECT_EQ(arguments("s", "\n  \"a\"</param\n"), R"({"s": "\n  \"a\"</param\n"})");
  EXPECT_EQ(arguments("n", "12"), R"({"n": 12})");
  EXPECT_EQ(arguments("either", "12"), R"({"either": 12})");
  EXPECT_EQ(arguments("either", "3"), R"({"either": "3"})");
  EXPECT_EQ(arguments("either", "None"), R"({"either": null})");
  EXPECT_EQ(arguments("either", "Nonesuch"), R"({"either": "Nonesuch"})");
  EXPECT_EQ(arguments("other", R"(["a</parameter>b"])"), R"({"other": ["a</parameter>b"]})");
  EXPECT_EQ(arguments("other", "[it's open"), R"({"other": "[it's open"})");
  EXPECT_EQ(arguments("other", "{'k': [True]}"), R"({"other": {"k": [true]}})");
}

TEST(ReplyParser, TurnsOtherNotationsIntoJson) {
  EXPECT_EQ(parts_of(R"(<|tool_call_start|>[f(s='it\'s "x"', n=-1e+3), ff()]<|tool_call_end|>)", "lfm2"),
            R"(||f {"s": "it's \"x\"", "n": -1e+3}|ff {})");
  EXPECT_EQ(parts_of(R"(<|channel>thought
Hm<channel|><|tool_call>call:f{o:{k:[true]},s:<|"|>a"\<|"|>}<tool_call|>)",
                     "gemma4"),
            R"(Hm||f {"o":{"k":[true]},"s":"a\"\\"})");
}

TEST(ReplyParser, FollowsHarmonysChannels) {
  const std::string thought = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant";
  EXPECT_EQ(parts_of(thought + "<|channel|>final<|message|>Hi", "harmony"), "Hm|Hi");
  EXPECT_EQ(parts_of(thought + "<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}", "harmony"),
            "Hm||f {}");
  EXPECT_EQ(parts_of(thought + " to=functions.f<|channel|>commentary json<|message|>{}", "harmony"), "Hm||f {}");
  EXPECT_EQ(
      parts_of("<|channel|>commentary<|message|>A<|end|><|start|>assistant" + thought + "<|channel|>final<|message|>B",
               "harmony"),
      "Hm|A\n\nB");
  EXPECT_EQ(parts_of(" to=functions.ff<|channel|>commentary<|message|>{}", "harmony"), "||ff {}");
}

TEST(ReplyParser, MarkersInsideASchemasValueAreText) {
  const Dialect& harmony = dialect_named("harmony");
  const ReplyLayout layout{.frame = harmony.frame, .text_is_value = true, .forms = {harmony.forms[0]}, .tools = {"f"}};
  const std::string call = "<|channel|>commentary to=functions.f<|message|>{}";
  const std::string value = "[\"<|end|> " + call + "\"]";
  const ChatReply quoted = parse_in_any_pieces("<|channel|>final<|message|>" + value, layout);
  EXPECT_EQ(quoted.message(), ChatReply({"", value, {}}).message());
  EXPECT_EQ(parse_in_any_pieces(" " + call, layout).calls.size(), 1);
}

TEST(ReplyParser, StreamsArgumentsBeforeTheyEnd) {
  const Dialect& glm = dialect_named("glm");
  const ReplyLayout layout{.forms = glm.forms, .tools = {"f"}, .types = {PropertyTypes(true)}};
  ChatReply reply;
  for (const ChatEvent& event : ReplyParser(std::make_shared<ReplyLayout>(layout), 0)
                                    .push("<tool_call>f<arg_key>s</arg_key><arg_value>Once upon")) {
    reply.add(event);
  }
  EXPECT_EQ(reply.calls.at(0).arguments, R"({"s": "Once upon)");
}

}  // namespace

}  // namespace lowbit
