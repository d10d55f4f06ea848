#include "base/wildcards.h"

#include <random>
#include <string>

#include <fnmatch.h>
#include <gtest/gtest.h>

namespace lowbit {
namespace {

TEST(Wildcards, AgreeWithTheCLibrary) {
  const std::string parts[] = {"a",    "b",    "-",     "*",    "*",    "?",   "[ab]",
                               "[!a]", "[^b]", "[a-c]", "[]a]", "[a-]", "\\*", "]"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must come again.
  int matches = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string pattern;
    std::string text;
    for (auto left = random() % 6; left > 0; --left) pattern += parts[random() % std::size(parts)];
    for (auto left = random() % 6; left > 0; --left) text += "aabc-]*"[random() % 7];
    const bool expected = fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
    ASSERT_EQ(matches_wildcards(pattern, text), expected) << pattern << " on " << text;
    matches += int{expected};
  }
  EXPECT_GT(matches, 1000);
}

TEST(Wildcards, AnOpenBracketStandsForItself) {
  EXPECT_TRUE(matches_wildcards("a[b*", "a[bc"));
  EXPECT_FALSE(matches_wildcards("a[b*", "abc"));
}

}  // namespace
}  // namespace lowbit
