// What the command line does not reach. tests/cli/test_tokenizer.py compares ids with Hugging Face `tokenizers`.
#include "text/tokenizer.h"

#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "io/checkpoint.h"
#include "support/errors.h"
#include "support/temp_folder.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kByteLevel = R"({
  "added_tokens": [{"id": 10, "content": "<s>", "special": true}, {"id": 12, "content": "<é>", "normalized": false}],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false},
  "model": {"vocab": {"a": 0, "Ġ": 1, "<": 2, "s": 3, ">": 4, "Ã": 5, "©": 6, "Ġa": 7, "<s": 8, "aa": 9, "<s>": 10},
            "merges": ["Ġ a", "< s", "a a", "<s >"], "ignore_merges": true}})";

constexpr std::string_view kSentencePiece = R"({
  "added_tokens": [{"id": 0, "content": "<s>", "special": true},
                   {"id": 10, "content": "<n>", "special": true, "normalized": true}],
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"},
                 {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
  "model": {"vocab": {"<s>": 0, "<0xC3>": 1, "<0xA9>": 2, "<0x61>": 3, "▁": 4, "a": 5, "▁a": 6, "<": 7, "n": 8, ">": 9},
            "merges": [["▁", "a"]], "byte_fallback": true}})";

constexpr std::string_view kWordPiece = R"({
  "added_tokens": [{"id": 1, "content": "[CLS]", "special": true},
                   {"id": 2, "content": "[SEP]", "special": true, "normalized": true}],
  "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": true,
                 "lowercase": false},
  "pre_tokenizer": {"type": "WhitespaceSplit"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
  "model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
            "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "e": 3, "##e": 4, ".": 5}}})";

constexpr std::string_view kUnigram = R"({
  "added_tokens": [{"id": 1, "content": "<s>", "special": true}],
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
  "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["<s>", 0.0], ["▁", -1], ["▁a", -1.5], ["s", -2.0]]}})";

Tokenizer load(std::string_view json) {
  const TempFolder folder;
  folder.write("tokenizer.json", json);
  return Tokenizer(Checkpoint(folder.path(), Parts::text_only));
}

std::vector<Token> encode(const Tokenizer& tokenizer, std::string_view text, const std::vector<TextRange>& literal) {
  return tokenizer.encode(text, literal);
}

std::string decode(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  return tokenizer.decode(tokens);
}

TEST(Tokenizer, SpecialTokensInLiteralRangesStayText) {
  const Tokenizer tokenizer = load(kByteLevel);
  EXPECT_THAT(encode(tokenizer, "<s><s><s>", {}), ElementsAre(10, 10, 10));
  // Neither the merge that spells it nor the look-up of whole words may bring it back.
  EXPECT_THAT(encode(tokenizer, "<s><s><s>", {{3, 6}}), ElementsAre(10, 8, 4, 10));
  EXPECT_THAT(encode(tokenizer, "<s><s><s>", {{2, 3}, {8, 9}}), ElementsAre(8, 4, 10, 8, 4));
  EXPECT_THAT(encode(tokenizer, "<s>", {{1, 1}}), ElementsAre(10));
  EXPECT_THAT(encode(tokenizer, "<é>", {{0, 4}}), ElementsAre(12));
}

TEST(Tokenizer, RangesAreThoseOfTheTextBeforeNormalization) {
  const Tokenizer tokenizer = load(kSentencePiece);
  const std::string_view text = "<s>a a <n> <n>";
  EXPECT_THAT(encode(tokenizer, text, {{3, 6}}), ElementsAre(0, 6, 6, 10, 10));
  EXPECT_THAT(encode(tokenizer, text, {{9, 10}}), ElementsAre(0, 6, 6, 4, 7, 8, 9, 10));
}

TEST(Tokenizer, ByteLevelPieces) {
  const Tokenizer tokenizer = load(kByteLevel);
  EXPECT_EQ(tokenizer.size(), 13);
  EXPECT_EQ(tokenizer.piece(7), " a");
  EXPECT_EQ(tokenizer.piece(5), "\xC3");
  for (const Token absent : {-1, 11, 13}) {
    EXPECT_EQ(tokenizer.piece(absent), "");
    EXPECT_FALSE(tokenizer.is_special(absent));
  }
  for (const Token token : {0, 1, 5, 7, 10, 12}) EXPECT_EQ(tokenizer.find(tokenizer.piece(token)), token);
  EXPECT_FALSE(tokenizer.find("Ġa"));
  EXPECT_FALSE(tokenizer.find(""));
  EXPECT_TRUE(tokenizer.is_special(10));
  EXPECT_FALSE(tokenizer.is_special(12));
  EXPECT_FALSE(tokenizer.strips_leading_space());
  EXPECT_EQ(decode(tokenizer, {7, 10, 5, 6, 12, 5}), " a<s>é<é>\uFFFD");
}

TEST(Tokenizer, SentencePiecePieces) {
  const Tokenizer tokenizer = load(kSentencePiece);
  EXPECT_EQ(tokenizer.piece(6), " a");
  EXPECT_EQ(tokenizer.find(" a"), 6);
  EXPECT_EQ(tokenizer.find("a"), 5);
  EXPECT_EQ(tokenizer.find("\xC3"), 1);
  EXPECT_TRUE(tokenizer.strips_leading_space());
  for (const std::string_view text : {"", "a", "  a é", "<s>a<s> a"}) {
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  }
}

TEST(Tokenizer, WordPiecePieces) {
  const Tokenizer tokenizer = load(kWordPiece);
  EXPECT_EQ(decode(tokenizer, {1, 3, 4, 3, 5, 2}), "[CLS] ee e. [SEP]");
  EXPECT_EQ(decode(tokenizer, {4, 4}), "##ee");
  EXPECT_EQ(decode(load(replace_all(kWordPiece, R"("cleanup": true)", R"("cleanup": false)")), {3, 5}), "e .");
  EXPECT_EQ(tokenizer.find(" e"), 3);
  EXPECT_EQ(tokenizer.find("e"), 4);
  EXPECT_EQ(tokenizer.find("[SEP]"), 2);
  EXPECT_THAT(encode(tokenizer, "ééééé [SEP] [SEP]", {{11, 12}}), ElementsAre(3, 4, 4, 4, 4, 0, 2));
}

TEST(Tokenizer, UnigramPieces) {
  const Tokenizer tokenizer = load(kUnigram);
  EXPECT_EQ(decode(tokenizer, {3, 4, 3}), "as a");
  EXPECT_THAT(encode(tokenizer, "<s>", {{0, 3}}), ElementsAre(2, 0, 4, 0));
  for (const std::string_view bad : {R"(["s"])", R"([-2, "s"])", R"(["s", -2, -2])", R"(["s", "s"])", "[]", "1"}) {
    EXPECT_THAT(error_of([&] { load(replace_all(kUnigram, R"(["s", -2.0])", bad)); }), HasSubstr("model.vocab"));
  }
}

TEST(Tokenizer, FramesPairs) {
  const Tokenizer bert = load(kWordPiece);
  EXPECT_THAT(bert.pair_framing(), FieldsAre(ElementsAre(2), 1U));
  const Tokenizer roberta = load(replace_all(kWordPiece, "BertProcessing", "RobertaProcessing"));
  EXPECT_THAT(roberta.pair_framing(), FieldsAre(ElementsAre(2, 2), std::nullopt));

  const auto templated = [](int separator_type, int second_type) {
    const std::string processor = fmt::format(
        R"("TemplateProcessing", "special_tokens": {{"s": {{"ids": [2]}}}},
           "single": [{{"Sequence": {{}}}}, {{"SpecialToken": {{"id": "s"}}}}],
           "pair": [{{"Sequence": {{}}}}, {{"SpecialToken": {{"id": "s", "type_id": {}}}}},
                    {{"Sequence": {{"type_id": {}}}}}, {{"SpecialToken": {{"id": "s"}}}}])",
        separator_type, second_type);
    return load(replace_all(kWordPiece, R"("BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2])", processor))
        .pair_framing();
  };
  EXPECT_THAT(templated(0, 1), FieldsAre(ElementsAre(2), 1U));
  EXPECT_THAT(templated(1, 1), FieldsAre(ElementsAre(2), 0U));
  EXPECT_THAT(templated(0, 0), FieldsAre(ElementsAre(2), std::nullopt));
}

TEST(Tokenizer, RefusesInvalidUtf8) {
  const Tokenizer tokenizer = load(kByteLevel);
  for (const std::string_view text : {"aa\xFF", "aa\xC3", "aa\xED\xA0\x80", "aa\xC0\x80"}) {
    EXPECT_THAT(error_of([&] { tokenizer.encode(text); }), HasSubstr("UTF-8 at byte 2"));
  }
}

TEST(Tokenizer, RefusesDamagedFiles) {
  const std::string nested = std::string(100, '[') + std::string(100, ']');
  const struct {
    std::string_view good, bad, cause;
  } cases[] = {
      {"true}}", "true}", "truncated"},
      {R"("a": 0)", R"("a": -1)", "model.vocab"},
      {R"("a": 0)", R"("a": {})", "model.vocab"},
      {R"("a": 0)", R"("a": 1)", "id 1 to two tokens"},
      {R"("a": 0)", R"("a": 4000000000)", "4000000000"},
      {R"("id": 12)", R"("id": 9)", "id 9 to two tokens"},
      {R"("id": 10)", R"("id": 11)", "as 10 and as 11"},
      {R"("id": 12)", R"("id": "12")", "malformed"},
      {R"("a a")", R"("aa")", "not a pair"},
      {R"("a a")", R"("a s")", "lacks"},
      {R"("a a")", R"(["a", "a"])", "model.merges"},
      {"ignore_merges", "shuffle", "shuffle"},
      {"false", nested, "nested"},
  };
  for (const auto& damage : cases) {
    EXPECT_THAT(error_of([&] { load(replace_all(kByteLevel, damage.good, damage.bad)); }),
                HasSubstr(std::string(damage.cause)));
  }
  for (const std::string_view json : {"[]", "1", "{}", R"({"model": []})"}) {
    EXPECT_THAT(error_of([&] { load(json); }), HasSubstr("malformed"));
  }
}

TEST(TokenizerRegex, HasOnigurumasMeaning) {
  EXPECT_THAT(Regex(R"(\s)").find_all("\u180E"), IsEmpty());
  EXPECT_THAT(Regex(R"([^\s]\S)").find_all(" \u180E\u180E"), ElementsAre(FieldsAre(1, 7)));
  // Letters of Unicode 15.1 and 16.
  EXPECT_THAT(Regex(R"(\p{L}+)").find_all("-\U0002EBF0\uA7CB"), ElementsAre(FieldsAre(1, 8)));
}

TEST(TokenizerRegex, RefusesWhatPcre2WouldReadOtherwise) {
  for (const char* syntax : {R"(\h)", R"(\b)", R"(\p{Han})", "{,", "}+", "(?m"}) {
    EXPECT_THAT(error_of([&] { Regex(fmt::format("a{}", syntax)); }), HasSubstr(syntax));
  }
  EXPECT_THAT(error_of([] { Regex("[a[b]]"); }), HasSubstr("class"));
  EXPECT_THAT(error_of([] { Regex("a|b*"); }), HasSubstr("empty"));
  EXPECT_THAT(error_of([] { Regex("(a"); }), HasSubstr("malformed"));
}

TEST(TokenizerRegex, GivesUpOnRunawayBacktracking) {
  EXPECT_THAT(error_of([] { Regex(R"((?:a|aa)+\d)").find_all(std::string(100, 'a')); }), HasSubstr("limit"));
}

}  // namespace
}  // namespace lowbit
