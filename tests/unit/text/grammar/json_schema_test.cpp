#include "text/grammar/json_schema.h"

#include <functional>
#include <regex>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "unit/text/grammar/schema_checks.h"

namespace lowbit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_walks(std::string_view schema, const std::function<bool(const Json&)>& is_valid) {
  const TokenConstraint constraint = enforcing(schema);
  std::mt19937 random(schema.size());
  int finished = 0;
  for (int walk = 0; walk < 20; ++walk) {
    const std::optional<std::string> text = random_walk(constraint, random);
    if (!text) continue;
    ++finished;
    EXPECT_TRUE(is_valid(Json::parse(*text))) << *text << " under " << schema;
  }
  EXPECT_GE(finished, 15) << schema;
}

TEST(JsonSchema, AnyValueIsStrictJson) {
  expect_language("{}", {"null", "-0.5E+10", R"({"a": [1, {}], "": false})", "[\n  1 ,\r\n\t2\n]"},
                  {"", " 1", "1 ", "01", "1.", "+1", "1e999", "[1,]", "{1:2}", "[\n\n]", std::string(30, '1'),
                   "[" + std::string(21, ' ') + "]"});
}

TEST(JsonSchema, StringsCountCharactersAndStayValid) {
  expect_language(R"({"type": "string", "minLength": 1, "maxLength": 1})",
                  {R"("é")", R"("😀")", R"("\ud83d\uDE00")", R"("\u00e9")", R"("\n")", R"("\/")"},
                  {R"("")", R"("ab")", R"("\ud83d")", R"("\ude00")", R"("\x")", "\"\n\"", "\"\xC3\"", "\"\xC0\x80\"",
                   "\"\xED\xA0\x80\"", "\"\xF4\x90\x80\x80\""});
}

TEST(JsonSchema, RangesAgreeWithArithmetic) {
  for (const double low : {-12.5, -1.0, 0.0, 0.25, 9.0}) {
    for (const double high : {9.75, 10.0, 101.0}) {
      const TokenConstraint numbers = enforcing(fmt::format(R"({{"exclusiveMinimum": {}, "maximum": {}}})", low, high));
      const TokenConstraint integers =
          enforcing(fmt::format(R"({{"type": "integer", "minimum": {}, "exclusiveMaximum": {}}})", low, high));
      for (int quarters = -60; quarters < 420; ++quarters) {
        const double x = quarters / 4.0;
        const std::string text = fmt::format("{}", x);
        EXPECT_EQ(matches(numbers, text), low < x && x <= high) << text;
        EXPECT_EQ(matches(integers, text), quarters % 4 == 0 && low <= x && x < high) << text;
      }
    }
  }
}

TEST(JsonSchema, BoundsHoldAtTheEdgeOfDoubles) {
  expect_language(R"({"exclusiveMaximum": 1})", {"0.9999999999999999"}, {"0.99999999999999999"});
  expect_language(R"({"exclusiveMinimum": 9007199254740992})", {"9007199254740993"},
                  {"9007199254740992", "9007199254740993.0"});
  expect_language(R"({"minimum": 1e-30, "maximum": 2e-30})", {"0." + std::string(29, '0') + "15"}, {"0"});
  expect_language(R"({"minimum": 1, "exclusiveMinimum": true})", {"2"}, {"1"});
}

TEST(JsonSchema, Objects) {
  expect_language(R"({"properties": {"a": {"type": "null"}, "b": true, "c": false}, "required": ["b", "z"]})",
                  {R"({"b":1,"z":2})", R"({"a": null, "b": 1, "z": []})"},
                  {"{}", R"({"b":1})", R"({"a":1,"b":1,"z":2})", R"({"b":1,"c":1,"z":2})", R"({"b":1,"z":2,"y":3})"});
  expect_language(R"({"properties": {"a": {"type": "null"}}, "additionalProperties": {"type": "integer"}})",
                  {"{}", R"({"ab":1,"":2})", R"({"a":null,"b":1})"},
                  {R"({"a":1})", R"({"\u0061":1})", R"({"b":null})"});
  expect_language(
      R"({"type": "object", "propertyNames": {"enum": ["x", "y"]}, "minProperties": 1, "maxProperties": 1})",
      {R"({"y":1})"}, {"{}", R"({"z":1})", R"({"x":1,"y":1})"});
}

TEST(JsonSchema, Arrays) {
  expect_language(
      R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3}, "minItems": 1, "maxItems": 4})",
      {"[1]", "[1,2,3,3]"}, {"[]", "[2]", "[1,3]", "[1,2,3,3,3]"});
  expect_language(R"({"items": [{"const": 1}], "additionalItems": false})", {"[]", "[1]"}, {"[1,1]"});
}

TEST(JsonSchema, ListedValuesMeetTheirSiblings) {
  expect_language(R"({"enum": ["a", "ab", "abc", "b", 1, null], "type": "string", "maxLength": 2, "pattern": "a"})",
                  {R"("a")", R"("ab")"}, {R"("abc")", R"("b")", "1", "null"});
  expect_language(R"({"enum": [{"a": [1], "b": 2}, 1], "const": {"b": 2.0, "a": [1]}})", {R"({"b": 2.0, "a": [ 1 ]})"},
                  {"1"});
}

TEST(JsonSchema, Combinations) {
  expect_language(R"({"type": "integer", "nullable": true, "format": "int32", "title": "T", "x-other": 1})",
                  {"1", "null"}, {"1.5"});
  expect_language(R"({"$defs": {"a/b c": {"type": "integer", "minimum": 3}}, "$ref": "#/$defs/a~1b%20c",
                      "allOf": [{"anyOf": [{"maximum": 4}, {"minimum": 9}, {"type": "string"}]}]})",
                  {"3", "4", "9"}, {"2", "5", R"("")"});
  expect_language(R"({"type": "object", "required": ["kind"], "oneOf": [
                        {"properties": {"kind": {"const": "a"}, "n": {"type": "integer"}}},
                        {"properties": {"kind": {"const": "b"}}}]})",
                  {R"({"kind":"a","n":1})", R"({"kind":"b"})"}, {R"({"kind":"b","n":1})"});
}

TEST(JsonSchema, PatternsAgreeWithTheStandardLibrary) {
  for (const char* pattern :
       {"ab", "^a|b$", "^(a|b1)*$", "(^a+$)|(^1?$)", "^[^a]{2,3}?$", R"(^\w\d+(?:a*)*$)", "^.b{2,}",
        "^(?!.*aa)(?=.*1)[a1]+$", "^(?!b$)", "a^b|^$", "a(?=b).", "^(a(?!a)|b|1(?=.?$))+$", "^(?=.{2,3}$)a"}) {
    const TokenConstraint constraint = enforcing(Json{{"pattern", pattern}, {"maxLength", 4}}.dump());
    const std::regex reference(pattern);
    Texts texts{""};
    for (size_t i = 0; texts[i].size() < 5; ++i) {
      for (const char next : {'a', 'b', '1'}) texts.push_back(texts[i] + next);
    }
    for (const std::string& text : texts) {
      EXPECT_EQ(matches(constraint, '"' + text + '"'), text.size() <= 4 && std::regex_search(text, reference))
          << text << " under " << pattern;
    }
  }
  expect_language(R"({"pattern": "^[é-中\"\\n]$"})", {R"("é")", R"("中")", R"("ก")", R"("\"")", R"("\n")"},
                  {R"("è")", R"("丮")", R"(""")"});
  expect_language(R"({"pattern": "^[^\\s]$"})", {R"("a")"}, {R"(" ")", R"("\u001c")", "\"\xEF\xBB\xBF\""});
}

TEST(JsonSchema, Formats) {
  expect_language(R"({"format": "date"})", {R"("2024-02-29")", R"("2000-02-29")", R"("1999-12-31")"},
                  {R"("2023-02-29")", R"("1900-02-29")", R"("2024-04-31")", R"("0000-01-01")"});
  expect_language(R"({"format": "time"})", {R"("23:59:59.5+01:00")"}, {R"("24:00:00Z")", R"("12:00:00")"});
  expect_language(R"({"format": "date-time"})", {R"("2024-01-31T08:00:00Z")"}, {R"("2024-01-31")"});
  expect_language(R"({"format": "uuid"})", {R"("123e4567-e89b-12d3-a456-426614174000")"}, {R"("123e4567")"});
  expect_language(R"({"format": "ipv4"})", {R"("192.0.2.255")"}, {R"("192.0.2.256")", R"("192.0.02.1")"});
  expect_language(R"({"format": "email"})", {R"("a.b+c@example.org")"}, {R"("a..b@example.org")", R"("a@")"});
  expect_language(R"({"format": "email", "maxLength": 254,
                      "pattern": "^(?!\\.)(?!.*\\.\\.)[\\w'+.-]*[\\w+-]@([a-z0-9][a-z0-9-]*\\.)+[a-z]{2,}$"})",
                  {R"("a.b@example.org")"}, {R"("a@Example.org")"});
}

TEST(JsonSchema, RandomWalksMeetTheSchema) {
  expect_walks("true", [](const Json& value) { return !value.is_discarded(); });
  expect_walks(R"({"type": "number", "exclusiveMinimum": -0.001, "exclusiveMaximum": 17.5})",
               [](const Json& value) { return value.get<double>() > -0.001 && value.get<double>() < 17.5; });
  expect_walks(R"({"type": "string", "pattern": "^[a-c]+(-[0-9]{3})*$", "minLength": 5, "maxLength": 7})",
               [](const Json& value) {
                 const auto text = value.get<std::string>();
                 return text.size() >= 5 && text.size() <= 7 &&
                        std::regex_match(text, std::regex("[a-c]+(-[0-9]{3})*"));
               });
  const std::function<bool(const Json&)> is_tree = [&](const Json& tree) {
    const Json children = tree.value("children", Json::array());
    return tree.at("name").is_string() && children.size() <= 2 &&
           std::all_of(children.begin(), children.end(), is_tree);
  };
  expect_walks(R"({"properties": {"name": {"type": "string"}, "never": {"type": "string", "enum": [1]},
                                  "children": {"items": {"$ref": "#"}, "maxItems": 2}}, "required": ["name"]})",
               is_tree);
}

TEST(JsonSchema, ReportsWhatItDoesNotEnforce) {
  EXPECT_THAT(unenforced_in(R"({"properties": {"tags": {"uniqueItems": true}}})"),
              ElementsAre("uniqueItems at #/properties/tags"));
  for (const char* schema :
       {R"({"not": {"const": [1]}})", R"({"multipleOf": 99991})", R"({"format": "regex", "pattern": "a"})",
        R"({"pattern": "(a)\\1"})", R"({"pattern": "(?<=a)b"})", R"({"pattern": "a{1000000000}"})",
        R"({"pattern": "("})", R"({"maxContains": 1})", R"({"$ref": "other.json"})",

        R"({"patternProperties": {"\\b": {}}})", R"({"minProperties": 2})",
        R"({"minLength": 50000, "pattern": "a"})"}) {
    EXPECT_THAT(unenforced_in(schema), ElementsAre(Json::parse(schema).begin().key() + " at #"));
  }
}

TEST(JsonSchema, ErrorsNameThePlace) {
  EXPECT_THAT(refusal_of("false"), HasSubstr("no value satisfies the schema at #"));
  EXPECT_THAT(
      refusal_of(R"({"required": ["a"], "properties": {"a": {"type": "integer", "minimum": 0.2, "maximum": 0.8}}})"),
      HasSubstr("no value satisfies the schema at #/properties/a"));
  EXPECT_THAT(refusal_of(R"({"required": ["a"], "properties": {"a": {"$ref": "#"}}})"),
              HasSubstr("no value satisfies"));
  EXPECT_THAT(refusal_of(R"({"items": {"type": "text"}})"), HasSubstr("type at #/items must be"));
  EXPECT_THAT(refusal_of(R"({"anyOf": [{"maxLength": -1}]})"), HasSubstr("maxLength at #/anyOf/0 must be"));
  EXPECT_THAT(refusal_of(R"({"properties": {"a": 1}})"), HasSubstr("at #/properties/a must be an object"));
  EXPECT_THAT(refusal_of(R"({"$ref": "#/$defs/a"})"), HasSubstr("leads nowhere"));
  EXPECT_THAT(refusal_of(R"({"anyOf": [{"$ref": "#"}, {"type": "null"}]})"), HasSubstr("refers to itself"));
}

TEST(JsonSchema, LargeSchemasWorkOrAreRefused) {
  expect_language(R"({"items": {"type": "string", "maxLength": 1e9}, "maxItems": 1e18})", {R"(["a"])"}, {"[1]"});
  expect_language(R"({"pattern": "^a+$", "maxLength": 1e9})", {'"' + std::string(9000, 'a') + '"'}, {R"("b")"});
  EXPECT_FALSE(matches(enforcing(R"({"type": "array", "minItems": 1e9})"), "[1]"));
  EXPECT_TRUE(matches(enforcing(R"({"enum": [)" + numbered_list(R"("v{0}")", 20000) + "]}"), R"("v19999")"));

  const auto chain = [](std::string_view link, int count) {
    return fmt::format(R"({{"$ref": "#/d/0", "d": [{}, {{"type": "null"}}]}})", numbered_list(link, count));
  };
  EXPECT_TRUE(matches(enforcing(chain(R"({{"items": {{"$ref": "#/d/{1}"}}}})", 5000)), "[[[]]]"));
  EXPECT_THAT(refusal_of(chain(R"({{"$ref": "#/d/{1}"}})", 5000)), HasSubstr("more than 64 levels"));
  EXPECT_THAT(refusal_of(R"({"allOf": [)" +
                         numbered_list(R"({{"anyOf": [{{"minimum": {0}}}, {{"maximum": {0}}}]}})", 40) + "]}"),
              HasSubstr("too complex"));
}

TEST(JsonSchema, AmbiguityStaysBounded) {
  const TokenConstraint constraint = enforcing(R"({"anyOf": [{"items": {"$ref": "#"}, "maxItems": 2},
                                                              {"items": {"$ref": "#"}, "maxItems": 3}]})");
  EXPECT_TRUE(matches(constraint, std::string(100, '[') + std::string(100, ']')));
  EXPECT_TRUE(matches(constraint, std::string(100, '[') + std::string(99, ']') + ",[],[]]"));
  TokenConstraint deep = constraint;
  ASSERT_TRUE(feed(deep, std::string(100, '[') + std::string(99, ']')));
  EXPECT_FALSE(matches(deep, ",[],[],[]]"));
}

TEST(JsonSchema, EveryBranchAndPropertyCanBeReached) {
  const std::string branches =
      numbered_list(R"({{"properties": {{"kind": {{"const": {0}}}}}, "required": ["kind"]}})", 1100);
  expect_language(R"({"anyOf": [)" + branches + "]}", {R"({"kind":0})", R"({"kind":1099})"}, {R"({"kind":1100})"});
  expect_language(R"({"properties": {)" + numbered_list(R"("p{0}": {{"type": "null"}})", 2000) + "}}",
                  {R"({"p1999":null})", R"({"p0":null,"p1998":null})"}, {R"({"p2000":null})"});
}

TEST(JsonSchema, AMaximumLengthLeavesRoomToFinishThePattern) {
  TokenConstraint constraint = enforcing(R"({"pattern": "^a*(bbb|cc)$", "maxLength": 5000})");
  ASSERT_TRUE(feed(constraint, '"' + std::string(4998, 'a')));
  EXPECT_FALSE(constraint.allows('a'));
  EXPECT_FALSE(constraint.allows('b'));
  EXPECT_TRUE(matches(constraint, "cc\""));
}

TEST(JsonSchema, ReferencesFindIdsAndAnchors) {
  expect_language(R"({"$id": "Tree", "type": "array", "items": {"$ref": "Tree"}})", {"[[],[[]]]"}, {"[1]"});
  expect_language(R"({"$defs": {"a": {"$anchor": "one", "const": 1}}, "$ref": "#one"})", {"1"}, {"2"});
}

}  // namespace
}  // namespace lowbit
