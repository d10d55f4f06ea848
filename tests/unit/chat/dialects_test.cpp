#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/calls/call_writer.h"
#include "chat/reply_grammar.h"
#include "chat/schema_rules.h"
#include "text/grammar/matcher.h"
#include "text/grammar/schema/schema_reader.h"
#include "text/grammar/schema/value_check.h"
#include "unit/chat/replies.h"

namespace lowbit {
namespace {

constexpr std::string_view kToolSchema = R"({"type": "object", "required": ["n"], "properties": {
    "s": {"type": "string"}, "n": {"type": "integer", "maximum": 9}, "unit": {"enum": ["a b", "7", 8, null]},
    "short": {"type": ["string", "boolean"], "maxLength": 3},
    "o": {"type": "object", "properties": {"k": {"type": "array", "maxItems": 2}, "a:b": {"const": "c"}}}}})";

/// The layout and the grammar of a request with two tools.
struct CallSetting {
  CallSetting(const Dialect& dialect, bool must_call)
      : layout{.frame = dialect.frame, .forms = dialect.forms, .tools = {"f", "f.g"}} {
    if (!must_call) std::ranges::copy(untagged_forms(dialect), std::back_inserter(layout.forms));
    std::vector<ReplySchema> tools{{Json::parse(kToolSchema), true}, {{{"additionalProperties", false}}, true}};
    layout.types = {PropertyTypes(tools[0].json), PropertyTypes(tools[1].json)};
    GrammarBuilder builder;
    SchemaRules schemas(builder, false);
    ReplyRules rules{.must_call = must_call};
    for (const CallForm& form : layout.forms) {
      if (!rules.arguments.contains(form.arguments))
        rules.arguments[form.arguments] = schemas.add_arguments(tools, *form.arguments);
    }
    const GrammarBuilder::Rule root = add_reply(builder, layout, rules);
    matcher.emplace(std::move(builder).build(root));
  }

  bool allows(std::string_view text) {
    GrammarMatcher::State state = matcher->start();
    for (const char byte : text) state = matcher->step(state, static_cast<uint8_t>(byte), false);
    return matcher->can_end(state);
  }

  /// Likes the bytes that end strings and calls. Nothing if the text grows long.
  std::optional<std::string> random_reply(std::mt19937& random) {
    constexpr std::string_view kLiked = "\"'<</|>}]),_a1 \n\\";
    std::string text;
    for (GrammarMatcher::State state = matcher->start(); !matcher->can_end(state);) {
      if (text.size() > 400) return std::nullopt;
      matcher->renew_allowance();
      GrammarMatcher::State next = GrammarMatcher::kRefused;
      for (int tries = 0; next == GrammarMatcher::kRefused; ++tries) {
        const char byte = tries < 2 ? kLiked[random() % kLiked.size()] : static_cast<char>(random());
        next = matcher->step(state, static_cast<uint8_t>(byte), false);
        if (next != GrammarMatcher::kRefused) text += byte;
      }
      state = next;
    }
    return text;
  }

  ReplyLayout layout;
  std::optional<GrammarMatcher> matcher;
};

std::string written(const CallForm& form, const std::vector<PastCall>& calls) {
  return std::string(write_calls(form, calls).view());
}

TEST(Dialects, WrittenCallsAreAllowedAndParseBack) {
  const Json arguments = Json::parse(
      R"({"short": true, "s": " é\"'\\\n<a> ", "o": {"k": ["v", null], "a:b": "c"}, "unit": "7", "n": -3})");
  const std::vector<PastCall> calls{{"", "f", arguments}, {"", "f.g", Json::object()}};
  for (const Dialect& dialect : all_dialects()) {
    CallSetting setting(dialect, false);
    for (const CallForm& form : dialect.forms) {
      const std::string text = (form.marker.empty() ? "" : "Wait.\n") + written(form, calls);
      EXPECT_TRUE(setting.allows(text) && setting.allows(text + "\n")) << text;
      const ChatReply reply = parse_in_any_pieces(text, setting.layout);
      EXPECT_EQ(reply.content, form.marker.empty() ? "" : "Wait.");
      ASSERT_EQ(reply.calls.size(), 2) << text;
      EXPECT_EQ(Json::parse(reply.calls[0].arguments), arguments) << text;
      EXPECT_EQ(reply.calls[1].name + reply.calls[1].arguments, "f.g{}");
    }
  }
}

TEST(Dialects, ACallThatBreaksItsSchemaIsNotAllowed) {
  for (const Dialect& dialect : all_dialects()) {
    CallSetting setting(dialect, false);
    EXPECT_TRUE(setting.allows("Plain text, with {braces}."));
    for (const CallForm& form : dialect.forms) {
      for (const char* arguments : {"{}", R"({"n": 10})", R"({"n": "x"})", R"({"n": 1, "admin": true})"}) {
        EXPECT_FALSE(setting.allows(written(form, {{"", "f", Json::parse(arguments)}}))) << dialect.name << arguments;
      }
      EXPECT_EQ(setting.allows(written(form, {{"", "unknown", Json::object()}})), form.marker.empty()) << dialect.name;
    }
  }
}

TEST(Dialects, ABareArgumentWhoseTypeDependsOnABranchIsReported) {
  std::vector<ReplySchema> tools{{Json::parse(
      R"({"anyOf": [{"properties": {"x": {"type": "string"}}}, {"properties": {"x": {"type": "integer"}}}]})")}};
  for (const std::string_view name : {"hermes", "glm"}) {
    GrammarBuilder builder;
    SchemaRules schemas(builder, false);
    schemas.add_arguments(tools, *dialect_named(name).forms[0].arguments);
    EXPECT_EQ(schemas.warnings().size(), name == "glm" ? 1 : 0);
  }
}

TEST(Dialects, WhateverTheGrammarAllowsParsesIntoValidCalls) {
  WorkLimit work;
  const Json tool_schema = Json::parse(kToolSchema);
  const SchemaDocument schema = read_schema(tool_schema, work);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test repeats itself.
  for (const Dialect& dialect : all_dialects()) {
    if (dialect.forms.empty()) continue;
    CallSetting setting(dialect, true);
    for (int finished = 0; finished < 12;) {
      const std::optional<std::string> text = setting.random_reply(random);
      if (!text) continue;
      ++finished;
      const ChatReply reply = parse_in_any_pieces(*text, setting.layout);
      EXPECT_EQ(reply.content.find_first_not_of(kWhitespace), std::string::npos) << *text;
      EXPECT_FALSE(reply.calls.empty()) << *text;
      for (const ToolCall& call : reply.calls) {
        const Json arguments = Json::parse(call.arguments);
        EXPECT_TRUE(call.name == "f" ? satisfies(arguments, {&schema.schemas.front()}, Leaning::wide, work)
                                     : arguments.empty())
            << *text;
      }
    }
  }
}

}  // namespace

}  // namespace lowbit
