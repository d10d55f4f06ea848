#include "engine/sampling/stop_strings.h"

#include <random>

#include <gtest/gtest.h>

#include "base/error.h"

namespace lowbit {
namespace {

TEST(StopStrings, HoldsBackOnlyWhatMayBecomeAStop) {
  StopStrings stops({"STOP"});
  EXPECT_EQ(stops.push("go ST"), "go ");
  EXPECT_EQ(stops.push("A"), "STA");
  EXPECT_EQ(stops.push("SST"), "S");
  EXPECT_FALSE(stops.found());
  EXPECT_EQ(stops.push("OP more"), "");
  EXPECT_TRUE(stops.found());
  EXPECT_EQ(stops.push("later"), "");
  EXPECT_EQ(stops.finish(), "");
}

TEST(StopStrings, GivesUpAFalseStartAtTheEnd) {
  StopStrings stops({"日本語"});
  EXPECT_EQ(stops.push("昨日本"), "昨");
  EXPECT_EQ(stops.finish(), "日本");
}

TEST(StopStrings, TheEarliestOfSeveralWins) {
  EXPECT_EQ(StopStrings({"three", "two"}).push("one two three"), "one ");
}

TEST(StopStrings, AnySplitGivesTheTextBeforeTheStop) {
  for (uint32_t seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const auto letters = [&](size_t count) {
      std::string text(count, 'a');
      for (char& letter : text) letter = "ab"[random() % 2];
      return text;
    };
    const std::string stop = letters(1 + random() % 6);
    StopStrings stops({stop});
    std::string text;
    std::string shown;
    while (text.size() < 30) {
      const std::string piece = letters(random() % 5);
      text += piece;
      shown += stops.push(piece);
    }
    ASSERT_EQ(shown + stops.finish(), text.substr(0, text.find(stop))) << text << " until " << stop;
  }
}

TEST(StopStrings, RefusesEmptyAndPartialCharacters) {
  EXPECT_THROW(StopStrings({""}), Error);
  EXPECT_THROW(StopStrings({"\xE6\x97"}), Error);
  EXPECT_THROW(StopStrings({"\xA5"}), Error);
}

}  // namespace
}  // namespace lowbit
