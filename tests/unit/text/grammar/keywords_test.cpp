#include "unit/text/grammar/schema_checks.h"

namespace lowbit {
namespace {

void expect_format(std::string_view format, Texts accepted, Texts refused) {
  for (Texts* texts : {&accepted, &refused}) {
    for (std::string& text : *texts) text = Json(text).dump();
  }
  expect_language(Json{{"format", format}}.dump(), accepted, refused);
}

TEST(SchemaFormats, Addresses) {
  expect_format("uri", {"https://u:p@example.org:80/a%20b?c=d#e", "urn:isbn:1", "http://[::1]/", "file:///a"},
                {"", "example.org", "/a", "http://a b", "http://a/%2", "http://a:b/", "a:#b#c", "http://[1]/"});
  expect_format("uri-reference", {"", "../a:b?c", "#a", "//example.org", "a:b"}, {"1:b", "a b", "\\"});
  expect_format("uri-template", {"/users/{id}{?a,b*}"}, {"/{a", "{}"});
  expect_format("ipv6", {"::", "2001:db8::1", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "::ffff:192.0.2.1"},
                {":", "1::2::3", "12345::", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8", "::1.2.3"});
  const std::string label(63, 'a');
  const std::string start = label + "." + label + "." + label + ".";
  expect_format("hostname", {"example.org", "a-1", start + label.substr(2)},
                {"", "-a", "a-", "a..b", "a_b", label + "a", start + label.substr(1)});
}

TEST(SchemaFormats, Others) {
  expect_format("duration", {"PT5M", "P1Y2M3DT4H5M6S", "P2W"}, {"P", "PT", "P1DT", "P1H", "P1Y2W", "PT1S2M"});
  expect_format("json-pointer", {"", "/a~0/~1"}, {"a", "/~2"});
  expect_format("relative-json-pointer", {"0#", "10/a"}, {"01", "/a"});
  expect_format("base64", {"", "YQ==", "YWJj"}, {"YQ", "Y==="});
  expect_format("uuid4", {"123e4567-e89b-42d3-a456-426614174000"}, {"123e4567-e89b-12d3-a456-426614174000"});
  expect_format("password", {"any text"}, {});
}

TEST(SchemaPatterns, ALookaheadMayTestForTheStart) {
  expect_language(R"json({"pattern": "^(?!^[-.]*$)-?\\d*\\.?\\d*$"})json", {R"("-1.5")", R"(".5")"},
                  {R"("")", R"("-.")"});
  expect_language(R"json({"pattern": "^a(?!^b)"})json", {R"("ab")"}, {R"("b")"});
}

TEST(SchemaFormats, BesideAPattern) {
  expect_language(R"({"format": "starts_with", "pattern": "^ab"})", {R"("abc")"}, {R"("b")"});
  expect_language(R"json({"format": "hostname", "pattern": "^(?=.{1,253}\\.?$)[a-z]{1,63}(\\.[a-z]{1,63})*$"})json",
                  {R"("a.b")"}, {R"("a.1")"});
  EXPECT_THAT(unenforced_in(R"({"format": "time", "pattern": "^\\d\\d:\\d\\d$"})"),
              testing::ElementsAre("format at #"));
}

TEST(SchemaMultiples, AgreeWithArithmetic) {
  for (const int hundredths : {1, 25, 150, 700, 1000}) {
    const std::string keywords =
        fmt::format(R"("minimum": -12.5, "exclusiveMaximum": 21, "multipleOf": {})", hundredths / 100.0);
    const TokenConstraint numbers = enforcing("{" + keywords + "}");
    const TokenConstraint integers = enforcing(R"({"type": "integer", )" + keywords + "}");
    for (int n = -1400; n < 2200; n += 25) {
      const std::string text = fmt::format("{}", n / 100.0);
      const bool is_valid = n >= -1250 && n < 2100 && n % hundredths == 0;
      EXPECT_EQ(matches(numbers, text), is_valid) << text << " under " << keywords;
      EXPECT_EQ(matches(integers, text), is_valid && n % 100 == 0) << text << " under " << keywords;
    }
  }
}

TEST(SchemaMultiples, KeepTheirDigitsExact) {
  expect_language(R"({"multipleOf": 0.01})", {"19.99", "0.070", "-3", "1234567890123.45"},
                  {"0.001", "1.", "01", "-0", "1e2", "12345678901234.56"});
  expect_language(R"({"type": "integer", "multipleOf": 3600})", {"0", "9223372036854774000"}, {"3601", "3600.0"});
  expect_language(R"({"allOf": [{"multipleOf": 0.4}, {"multipleOf": 0.06}]})", {"1.2"}, {"0.4", "0.6"});
  expect_language(R"({"enum": [0.3, 0.35], "multipleOf": 0.1})", {"0.3"}, {"0.35"});
  EXPECT_THAT(unenforced_in(R"({"multipleOf": 2, "minimum": 1e30})"), testing::ElementsAre("multipleOf at #"));
}

TEST(SchemaObjects, PatternProperties) {
  expect_language(R"({"type": "object", "patternProperties": {"^[a-z]+$": {"type": "integer"}},
                      "additionalProperties": false, "minProperties": 1})",
                  {R"({"brest": 6})", R"({"a":1,"b":2})"}, {"{}", R"({"A":1})", R"({"a":null})"});
  expect_language(R"json({"patternProperties": {"^(.*)$": {"type": "null"}}})json", {R"({"":null,"é":null})"},
                  {R"({"a":1})", R"({"\n":1})"});
  expect_language(R"({"properties": {"a": {"type": "integer"}}, "additionalProperties": {"type": "null"},
                      "patternProperties": {"^a": {"minimum": 3}, "b$": {"maximum": 5}}})",
                  {R"({"a":3,"ab":4,"ac":9,"b":0,"c":null})"},
                  {R"({"a":2})", R"({"a":3.5})", R"({"ab":2})", R"({"ab":6})", R"({"c":1})"});
}

TEST(SchemaObjects, UnlistedPropertiesNeedTheOption) {
  const char* schema = R"({"properties": {"a": {"type": "null"}}, "patternProperties": {"^x": {"type": "null"}}})";
  expect_language(schema, {R"({"a":null,"x":null})"}, {R"({"b":1})"});
  expect_language(schema, {R"({"a":null,"b":1,"x":null})"}, {R"({"a":1})", R"({"x":1})"}, {.admits_unlisted = true});
  expect_language(R"({"properties": {}, "additionalProperties": false})", {"{}"}, {R"({"b":1})"},
                  {.admits_unlisted = true});
}

TEST(SchemaObjects, NamesAndCounts) {
  expect_language(R"({"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": {"const": 1}, "required": ["a"]})",
                  {R"({"a":1})", R"({"b":1,"a":1})"}, {R"({"b":1})", R"({"a":1,"c":1})"});
  expect_language(R"({"properties": {"a": {}, "b": {}, "c": {}, "d": {}}, "minProperties": 2, "maxProperties": 3})",
                  {R"({"a":1,"d":1})", R"({"b":1,"c":1,"d":1})"}, {R"({"c":1})", R"({"a":1,"b":1,"c":1,"d":1})"});
  expect_language(R"({"properties": {"a": {}}, "additionalProperties": true, "minProperties": 2})",
                  {R"({"a":1,"b":1})"}, {R"({"b":1,"b":1})"});
}

TEST(SchemaArrays, Contains) {
  expect_language(R"({"maxItems": 3, "allOf": [{"contains": {"const": 1}}, {"contains": {"type": "null"}}]})",
                  {"[null,2,1]", "[1,null]"}, {"[]", "[1,1]", "[1,null,1,1]"});
  expect_language(R"({"contains": {"const": 1}})", {"[1]", "[2,2,2,1,2]"}, {"[]", "[2,2,2]"});
}

TEST(SchemaNegation, OfScalars) {
  expect_language(R"({"properties": {"never": {"not": {}}}})", {"{}"}, {R"({"never":1})"});
  expect_language(R"({"not": {"enum": ["up", 2, true, null]}})", {R"("u")", R"("upx")", "1.5", "3", "false", "[]"},
                  {R"("up")", R"("\u0075p")", "2", "2.0", "true", "null"});
  expect_language(R"({"not": {"type": ["integer", "string"]}})", {"1.5", "null"},
                  {"1", "1.0", R"("")", "1.00000000000000000001"});
  expect_language(R"({"type": "string", "not": {"pattern": "^\\d+$"}})", {R"("a1")", R"("")"},
                  {R"("1")", R"("1\n")", R"("٣")"});
  expect_language(R"({"type": "integer", "not": {"minimum": 3, "exclusiveMaximum": 5}})", {"2", "5"}, {"3", "4"});
  expect_language(R"({"enum": ["a", "b"], "not": {"const": "a"}})", {R"("b")"}, {R"("a")"});
}

TEST(SchemaNegation, OfArraysAndObjects) {
  expect_language(R"({"not": {"items": {"type": "null"}}})", {"[null,1]"}, {"[]", "[null]", "1"});
  expect_language(R"({"properties": {"a": {}, "b": {}}, "not": {"required": ["a", "b"]}})",
                  {"{}", R"({"a":1})", R"({"b":1})"}, {R"({"a":1,"b":1})"});
  expect_language(R"({"not": {"additionalProperties": {"type": "null"}}})", {R"({"a":null,"b":1})"},
                  {"{}", R"({"a":null})", R"({"a":1,"a":null})"});
}

TEST(SchemaNegation, OneOfLeavesOutTheOverlap) {
  expect_language(R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", {"0.5"}, {"1"});
  expect_language(R"({"type": "integer", "oneOf": [{"multipleOf": 3}, {"multipleOf": 5}]})", {"9", "10"}, {"15", "7"});
  expect_language(R"({"oneOf": [{"format": "ipv4"}, {"format": "date"}], "type": "string"})",
                  {R"("1.2.3.4")", R"("2024-01-01")"}, {R"("a")"});
  expect_language(R"({"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
                  {R"({"a":1})", R"({"b":1})"}, {"{}", R"({"a":1,"b":1})"});
  expect_language(R"({"oneOf": [{"properties": {"a": {}}, "additionalProperties": false},
                                {"properties": {"b": {}}, "additionalProperties": false}]})",
                  {R"({"a":1})", R"({"b":1})"}, {"{}"});
}

TEST(SchemaNegation, ConditionsAndDependencies) {
  expect_language(R"({"type": "integer", "if": {"minimum": 10}, "then": {"multipleOf": 5}, "else": {"const": 1}})",
                  {"1", "15"}, {"2", "11"});
  expect_language(R"({"properties": {"a": {}, "b": {}}, "dependentRequired": {"a": ["b"]}})",
                  {"{}", R"({"b":1})", R"({"a":1,"b":1})"}, {R"({"a":1})"});
}

TEST(SchemaNegation, ABranchThatWouldBeLostIsReported) {
  // Only an unlisted property of the wrong type could tell these apart.
  EXPECT_THAT(
      unenforced_in(R"({"oneOf": [{"properties": {"a": {"type": "null"}}}, {"properties": {"b": {"type": "null"}}}]})"),
      testing::ElementsAre("oneOf at #"));
  const std::string pairs = numbered_list(R"({{"not": {{"required": ["a{0}", "b{0}"]}}}})", 30);
  EXPECT_THAT(unenforced_in(R"({"type": "object", "allOf": [)" + pairs + "]}"), testing::Contains("not at #/allOf/0"));
  EXPECT_THAT(refusal_of(R"({"not": {"$ref": "#"}})"), testing::HasSubstr("refers to itself"));
}

}  // namespace
}  // namespace lowbit
