#include "text/grammar/property_types.h"
#include "unit/text/grammar/schema_checks.h"

namespace lowbit {
namespace {

/// Members as "<name=value;", with bare strings that end at `string_end`.
void expect_members(std::string_view schema, std::string_view string_end, const Texts& accepted, const Texts& refused) {
  GrammarBuilder b;
  const MemberRules members{b.literal("<"),        b.literal("="), b.literal("="),
                            b.literal(string_end), b.literal(""),  string_end};
  const SchemaRule result = add_json_schema(b, Json::parse(schema), {.is_arguments = true, .members = &members});
  EXPECT_THAT(result.unenforced, testing::IsEmpty());
  const TokenConstraint constraint = constraint_of(b, result.rule);
  for (const std::string& text : accepted) EXPECT_TRUE(matches(constraint, text)) << text << " under " << schema;
  for (const std::string& text : refused) EXPECT_FALSE(matches(constraint, text)) << text << " under " << schema;
}

TEST(SchemaNotation, PythonSpellings) {
  const SchemaOptions python{.notation = {.takes_python = true}};
  expect_language("{}", {"{'a': [True, None, false]}", R"({"a": 'it\'s "so"'})"}, {"'a\"", "TRUE"}, python);
  expect_language(R"({"not": {"enum": ["a'", true, null]}})", {"'a'", "False"}, {R"('a\'')", R"("a'")", "True", "None"},
                  python);
  expect_language(R"({"properties": {"a": {"const": 1}}, "patternProperties": {"^a": {"multipleOf": 0.5}}})",
                  {"{'a': 1, 'ab': 1.5}"}, {"{'a': 1.5}", "{'ab': 1.2}", "{'b': 1}"}, python);
}

TEST(SchemaNotation, RawQuotes) {
  const SchemaOptions raw{.notation = {.raw_quote = R"(<|"|>)"}};
  const auto in_quotes = [](const std::string& text) { return R"(<|"|>)" + text + R"(<|"|>)"; };
  expect_language(R"({"type": "string", "maxLength": 5000})",
                  {in_quotes("a\"\\\n<|"), in_quotes(std::string(5000, 'a'))},
                  {in_quotes(R"(a<|"|>b)"), in_quotes(std::string(5001, 'a')), R"("a")"}, raw);
  expect_language(R"({"format": "uri", "not": {"const": "a:b"}})", {in_quotes("a:c")},
                  {in_quotes("a:b"), in_quotes("a")}, raw);
  expect_language(R"({"properties": {"a b": {"const": 1}}, "patternProperties": {"^[a/]": {"type": "null"}}})",
                  {"{a:null}", "{" + in_quotes("/") + ":null}"},
                  {"{a:1}", "{/:null}", "{" + in_quotes("a b") + ":null}"}, raw);
}

TEST(SchemaNotation, ArgumentsComeInAnyOrder) {
  expect_language(
      R"({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["a"], "dependentRequired": {"b": ["c"]}})",
      {R"({"c":1,"b":1,"a":1})", R"({"a":1})"}, {R"({"b":1,"a":1})", R"({"a":1,"a":1})", "{}", "1"},
      {.is_arguments = true});
}

TEST(SchemaNotation, ThousandsOfToolsFitInOneGrammar) {
  const Json schema = Json::parse(R"({"properties": {"a": {"type": "string"}, "b": {"type": "integer"}}})");
  GrammarBuilder builder;
  for (int tool = 0; tool < 2048; ++tool) EXPECT_NO_THROW(add_json_schema(builder, schema, {.is_arguments = true}));
}

TEST(SchemaNotation, BareStrings) {
  const char* schema = R"({"properties": {"s": {"type": "string", "not": {"const": "no"}, "maxLength": 5000},
                                          "n": {"type": "integer", "multipleOf": 5}, "e": {"enum": ["x", "y;", [1]]}},
                           "patternProperties": {"^x": {"type": "string", "format": "ipv4"}}, "required": ["s"]})";
  expect_members(schema, ";",
                 {"<s=;", "<n=15;<s=a \"b\"\n;<e=x;", "<e=[1];<x1=1.2.3.4;<s=" + std::string(5000, 'a') + ";"},
                 {"", "<s=no;", "<s=a;b;", "<s=;<n=7;", "<s=;<e=y;;", "<s=;<x1=a;", "<s=;<y=1;", "<s=;<s=;"});
  expect_members(R"({"patternProperties": {"^x": {"const": 1}}, "minProperties": 1})", ";", {"<x=1;<xy=1;"},
                 {"", "<x=2;"});
}

TEST(SchemaNotation, ABareStringDoesNotRunIntoItsEnd) {
  expect_members(R"({"properties": {"s": {"type": "string"}}})", "\n/\n", {"<s=a\n\n/\n"}, {"<s=a\n/\n/\n"});
}

TEST(PropertyTypes, FollowPatternsAndBranches) {
  const PropertyTypes types(Json::parse(R"({"anyOf": [
      {"properties": {"n": {"type": "integer", "multipleOf": 5}, "either": {"enum": ["a", 1]}}},
      {"patternProperties": {"^s": {"type": "string"}}}, {"type": "null"}]})"));
  EXPECT_THAT(types.names(), testing::ElementsAre("either", "n"));
  EXPECT_FALSE(types.may_be_string("n"));
  EXPECT_FALSE(types.may_be_other("s1"));
  for (const char* name : {"either", "unknown"}) EXPECT_TRUE(types.may_be_string(name) && types.may_be_other(name));
  EXPECT_TRUE(types.accepts("n", 10));
  EXPECT_FALSE(types.accepts("n", 11));
  EXPECT_FALSE(types.accepts("n", "10"));
}

}  // namespace
}  // namespace lowbit
