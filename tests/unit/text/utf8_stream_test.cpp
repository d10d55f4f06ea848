#include "text/utf8_stream.h"

#include <string>
#include <string_view>
#include <utility>

#include <gtest/gtest.h>

namespace lowbit {
namespace {

TEST(Utf8Stream, HoldsBackAnIncompleteCharacter) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.push("\x99"), "");
  EXPECT_EQ(stream.push("\x82\xC3"), "🙂");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.push("é"), "é");
  EXPECT_EQ(stream.finish(), "");
}

TEST(Utf8Stream, ReplacesAsPythonDoesWhereverTheBytesAreCut) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"\x80z\xFF", "�z�"},
      {"\xC0\xAF", "��"},
      {"\xE0\x9F\xBF", "���"},
      {"\xED\xA0\x80", "���"},
      {"\xF0\x8F\xBF\xBF", "����"},
      {"\xF4\x90\x80\x80", "����"},
      {"\xF1\x80\x80\xE1\x80\xC2z", "���z"},
      {"\xE2\x82\xE2\x82\xAC\xE2\x82", "�€�"},
      {"\u0800\uD7FF\U00010000\U0010FFFF", "\u0800\uD7FF\U00010000\U0010FFFF"},
  };
  for (const auto& [bytes, expected] : cases) {
    for (size_t cut = 0; cut <= bytes.size(); ++cut) {
      Utf8Stream stream;
      std::string text = stream.push(bytes.substr(0, cut));
      text += stream.push(bytes.substr(cut));
      EXPECT_EQ(text + stream.finish(), expected) << "cut at " << cut;
    }
  }
}

}  // namespace
}  // namespace lowbit
