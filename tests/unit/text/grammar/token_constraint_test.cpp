#include "text/grammar/token_constraint.h"

#include <thread>

#include <gmock/gmock.h>

#include "support/errors.h"
#include "text/grammar/json_schema.h"
#include "unit/text/grammar/walks.h"

namespace lowbit {
namespace {

using testing::HasSubstr;

Token token_of(std::string_view piece) {
  return small_tokenizer().find(piece).value();
}

TEST(Grammar, CombinesRules) {
  GrammarBuilder b;
  const auto tail = b.any_number(b.optional(b.choice({b.literal("b"), b.literal("bc")})));
  TokenConstraint constraint = constraint_of(b, b.sequence({b.literal("a"), b.literal(""), tail, b.literal("!")}));
  for (const char* text : {"a!", "ab!", "abcbbc!"}) EXPECT_TRUE(matches(constraint, text)) << text;
  for (const char* text : {"", "a", "ac!", "a!!"}) EXPECT_FALSE(matches(constraint, text)) << text;
  ASSERT_TRUE(feed(constraint, "ab!"));
  EXPECT_TRUE(constraint.must_end());
}

TEST(Grammar, WhitespaceIsBounded) {
  GrammarBuilder b;
  TokenConstraint constraint = constraint_of(b, b.whitespace());
  EXPECT_TRUE(constraint.can_end());
  EXPECT_FALSE(constraint.must_end());
  ASSERT_TRUE(feed(constraint, "\t\r\n" + std::string(17, ' ')));
  EXPECT_TRUE(constraint.must_end());
}

TEST(Grammar, ACommitDropsTheOtherParses) {
  GrammarBuilder b;
  const auto after_marker = [&](const char* rest) {
    return b.sequence({b.literal("aab"), b.commit(), b.literal(rest)});
  };
  const TokenConstraint constraint =
      constraint_of(b, b.sequence({b.any_text(), b.optional(b.choice({after_marker("x"), after_marker("y")}))}));
  for (const char* text : {"", "aa", "abab", "aaabx", "aaby"}) EXPECT_TRUE(matches(constraint, text)) << text;
  for (const char* text : {"aab", "aabz", "aabxa", "aabaabx"}) EXPECT_FALSE(matches(constraint, text)) << text;
}

TEST(Grammar, MembersComeInAnyOrderOnce) {
  GrammarBuilder b;
  const std::vector<GrammarBuilder::Member> members{{.rule = b.literal("a"), .is_required = true},
                                                    {b.literal("b")},
                                                    {b.choice({})},
                                                    {.rule = b.literal("c"), .may_repeat = true}};
  const TokenConstraint constraint = constraint_of(b, b.any_order(members, b.literal(",")));
  for (const char* text : {"a", "b,a", "c,a,c,b"}) EXPECT_TRUE(matches(constraint, text)) << text;
  for (const char* text : {"", "b", "a,a", "ab", "a,", ",a"}) EXPECT_FALSE(matches(constraint, text)) << text;
}

TEST(Grammar, FollowsThousandsOfParses) {
  GrammarBuilder b;
  std::vector<GrammarBuilder::Rule> names(5000);
  for (size_t n = 0; n < names.size(); ++n) names[n] = b.literal("tool" + std::to_string(n) + "!");
  const TokenConstraint constraint = constraint_of(b, b.choice(names));
  for (const char* text : {"tool0!", "tool2500!", "tool4999!"}) EXPECT_TRUE(matches(constraint, text)) << text;
}

TEST(TokenConstraint, DraftsOnlyWhatIsForced) {
  GrammarBuilder b;
  TokenConstraint constraint =
      constraint_of(b, b.sequence({b.literal("-xyz:"), b.byte(byte_range('0', '9')), b.literal("pq")}));
  ASSERT_TRUE(constraint.accept_text("-"));
  EXPECT_THAT(constraint.forced_tokens('-', 15), testing::ElementsAre('x', 'y', 'z'));
  EXPECT_THAT(constraint.forced_tokens('-', 2), testing::ElementsAre('x', 'y'));
  EXPECT_FALSE(constraint.accept_text("xyz!"));
  ASSERT_TRUE(constraint.accept_text("xyz:"));
  EXPECT_THAT(constraint.forced_tokens(':', 15), testing::IsEmpty());
  constraint.accept('7');
  EXPECT_THAT(constraint.forced_tokens('7', 15), testing::ElementsAre('p', 'q'));
}

TEST(Grammar, DropsWhatCannotBeFinished) {
  GrammarBuilder b;
  const auto endless = b.declare();
  b.define(endless, {b.sequence({b.literal("a"), endless})});
  EXPECT_THAT(error_of([&] { GrammarBuilder(b).build(endless); }), HasSubstr("no text matches"));
  TokenConstraint constraint = constraint_of(b, b.sequence({b.any_number(endless), b.literal("b")}));
  EXPECT_FALSE(constraint.allows('a'));
  EXPECT_TRUE(matches(constraint, "b"));
}

TEST(Grammar, LeftRecursionIsAnError) {
  GrammarBuilder b;
  const auto list = b.declare();
  b.define(list, {b.sequence({list, b.literal("a")}), b.literal("a")});
  EXPECT_THAT(error_of([&] { constraint_of(b, list); }), HasSubstr("too ambiguous"));
}

TEST(TokenConstraint, SpecialTokensStayOutOfJson) {
  GrammarBuilder b;
  const auto value = add_json_schema(b, Json::parse(R"({"anyOf": [{"type": "string"}, {"const": "<call>"}]})")).rule;
  TokenConstraint constraint =
      constraint_of(b, b.sequence({b.any_text(), b.literal("<call>"), b.commit(), value, b.literal("</call>")}));
  constraint.accept(token_of("</call>"));
  constraint.accept(token_of("<call>"));
  ASSERT_TRUE(feed(constraint, "\""));
  std::vector<float> logits(small_tokenizer().size());
  constraint.mask(logits);
  for (const char* piece : {"<call>", "</call>"}) {
    EXPECT_FALSE(constraint.allows(token_of(piece)));
    EXPECT_EQ(logits[token_of(piece)], -INFINITY);
  }
  ASSERT_TRUE(feed(constraint, "<call>\""));
  constraint.accept(token_of("</call>"));
  EXPECT_TRUE(constraint.must_end());
}

TEST(TokenConstraint, MasksEmptyPiecesAndPadding) {
  GrammarBuilder b;
  TokenConstraint constraint = constraint_of(b, b.any_text());
  std::vector<float> logits(small_tokenizer().size() + 5, 1.5F);
  constraint.mask(logits);
  for (Token token = 0; token < static_cast<Token>(logits.size()); ++token) {
    const bool is_empty = small_tokenizer().piece(token).empty();
    EXPECT_EQ(logits[token], is_empty ? -INFINITY : 1.5F) << token;
    EXPECT_EQ(constraint.allows(token), !is_empty) << token;
  }
  EXPECT_FALSE(constraint.allows(-1));
}

TEST(TokenConstraint, ARefusedTokenChangesNothing) {
  GrammarBuilder b;
  TokenConstraint constraint = constraint_of(b, b.literal("abd"));
  EXPECT_THAT(error_of([&] { constraint.accept(token_of("abc")); }), HasSubstr("does not allow"));
  EXPECT_TRUE(matches(constraint, "abd"));
}

TEST(TokenConstraint, CopiesGoOnIndependently) {
  GrammarBuilder b;
  TokenConstraint original = constraint_of(b, add_json_schema(b, true).rule);
  ASSERT_TRUE(feed(original, R"([{"a":[)"));
  TokenConstraint copy = original;
  std::thread other([&] { EXPECT_TRUE(feed(copy, "1]}]")); });
  EXPECT_TRUE(feed(original, "[]]"));
  other.join();
  EXPECT_TRUE(copy.must_end());
  copy = original;
  EXPECT_FALSE(copy.can_end());
  EXPECT_TRUE(matches(copy, "}]"));
}

TEST(TokenConstraint, KeepsCountWhenTheMatcherForgets) {
  GrammarBuilder b;
  const auto schema = Json::parse(R"({"type": "string", "minLength": 40000, "maxLength": 40000})");
  TokenConstraint constraint = constraint_of(b, add_json_schema(b, schema).rule);
  ASSERT_TRUE(feed(constraint, "\""));
  for (int i = 0; i < 10000; ++i) {
    std::vector<float> logits(small_tokenizer().size());
    if (i % 4 == 0) constraint.mask(logits);
    ASSERT_FALSE(constraint.allows('"'));
    constraint.accept(token_of("aaaa"));
  }
  EXPECT_FALSE(constraint.allows('a'));
  EXPECT_TRUE(matches(constraint, "\""));
}

}  // namespace
}  // namespace lowbit
