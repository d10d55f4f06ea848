#include "text/reply/reply_parser.h"

#include <gtest/gtest.h>

namespace lowbit {
namespace {

constexpr CallSyntax kTagged{.opener = "<call>", .closer = "</call>"};
constexpr CallSyntax kBare{.opener = "<tag>", .closer = "", .is_bare = true};

/// "reasoning|content|name arguments|...", which must be the same however the text is cut.
std::string sorted_reply(std::string_view text, const CallSyntax& syntax, Thinking thinking = Thinking::may_begin) {
  std::string first;
  for (size_t size = text.size(); size > 0; --size) {
    ReplyParser parser({.calls = &syntax}, thinking, {"f"});
    ReplyParts all;
    for (size_t at = 0; at < text.size() + size; at += size) {
      const ReplyParts parts = at < text.size() ? parser.push(text.substr(at, size)) : parser.finish();
      all = {all.reasoning + parts.reasoning, all.content + parts.content, parts.calls};
    }
    std::string result = all.reasoning + '|' + all.content;
    for (const ToolCall& call : all.calls) result += '|' + call.name + ' ' + call.arguments;
    if (size == text.size()) first = result;
    EXPECT_EQ(result, first) << "in pieces of " << size;
  }
  return first;
}

TEST(ReplyParser, LeavesPlainTextAsItIs) {
  for (const std::string text : {" a <b> \n", "<thin", "\n", "x <cal", "a </think> b"}) {
    EXPECT_EQ(sorted_reply(text, kTagged), '|' + text);
  }
}

TEST(ReplyParser, TakesThinkingFromTheStartOnly) {
  EXPECT_EQ(sorted_reply("\n<think>\na b\n</think>\n\nc <think>", kTagged), "a b|c <think>");
  EXPECT_EQ(sorted_reply("<think></think>", kTagged), "|");
  EXPECT_EQ(sorted_reply("\na</thi", kTagged, Thinking::has_begun), "a</thi|");
  EXPECT_EQ(sorted_reply(R"(<think><call>{"name":"f"}</call></think>x)", kTagged), R"(<call>{"name":"f"}</call>|x)");
}

TEST(ReplyParser, FindsTheEndOfACallByItsBrackets) {
  EXPECT_EQ(sorted_reply(R"(a <call>{"name": "f", "arguments": {"x": "\"}</call>"}}</call> b)", kTagged),
            R"(|ab|f {"x": "\"}</call>"})");
  EXPECT_EQ(sorted_reply(R"(<call>[{"name": "f"}, {"name": "g", "arguments": "{ }"}])", kTagged), "||f {}|g { }");
}

TEST(ReplyParser, KeepsAMalformedCallAsText) {
  EXPECT_EQ(sorted_reply(R"(<call>{name: f}</call><call>{"name": "f"}</call>)", kTagged),
            "|<call>{name: f}</call>|f {}");
}

TEST(ReplyParser, TakesABareObjectOnlyIfItNamesATool) {
  EXPECT_EQ(sorted_reply(R"({"name": "f", "parameters": {"x": 1}}; {"name": "f", "parameters": {}})", kBare),
            R"(||f {"x": 1}|f {})");
  EXPECT_EQ(sorted_reply(R"({"name": "Ada"})", kBare), R"(|{"name": "Ada"})");
  EXPECT_EQ(sorted_reply(R"({"name": "f", "age": 3})", kBare), R"(|{"name": "f", "age": 3})");
}

TEST(ReplyParser, LeavesArgumentsAsTheyAreWritten) {
  EXPECT_EQ(sorted_reply(R"(<call>{"arguments" : [123456789012345678901234, 1.50] , "name":"f"})", kTagged),
            "||f [123456789012345678901234, 1.50]");
}

}  // namespace
}  // namespace lowbit
