#include "engine/speculation/ngram_drafter.h"

#include <numeric>
#include <vector>

#include <gmock/gmock.h>

#include "engine/sampling/sampler.h"

namespace lowbit {
namespace {

using testing::ElementsAre;

std::vector<Token> draft_after(const std::vector<Token>& text, size_t count) {
  NgramDrafter drafter;
  drafter.begin(text);
  return drafter.chances(count).empty() ? std::vector<Token>{} : drafter.draft(count, Sampler({}));
}

TEST(NgramDrafter, OffersNothingAfterANewToken) {
  EXPECT_THAT(draft_after({0}, 3), ElementsAre());
  EXPECT_THAT(draft_after({1, 2, 1, 2, 3}, 3), ElementsAre());
}

TEST(NgramDrafter, PrefersTheLongestMatchAndThenTheLatest) {
  EXPECT_THAT(draft_after({1, 2, 3, 4, 5, 9, 2, 6, 7, 1, 2}, 3), ElementsAre(3, 4, 5));
  EXPECT_THAT(draft_after({1, 2, 3, 4, 5, 9, 2, 6, 7, 8, 2}, 3), ElementsAre(6, 7, 8));
}

TEST(NgramDrafter, ContinuesACycle) {
  EXPECT_THAT(draft_after({7, 1, 2, 1}, 5), ElementsAre(2, 1, 2, 1, 2));
  EXPECT_THAT(draft_after(std::vector<Token>(100'000, 4), 2), ElementsAre(4, 4));
}

TEST(NgramDrafter, FindsTheStartOfALongText) {
  std::vector<Token> text(100'000);
  std::iota(text.begin(), text.end(), 0);
  for (Token token = 0; token < 12; ++token) text.push_back(token);
  EXPECT_THAT(draft_after(text, 2), ElementsAre(12, 13));
}

TEST(NgramDrafter, ForgetsTheLastText) {
  NgramDrafter drafter;
  drafter.begin(std::vector<Token>{1, 2, 3, 1, 2});
  drafter.begin(std::vector<Token>{1, 2});
  EXPECT_THAT(drafter.chances(3), ElementsAre());
}

TEST(NgramDrafter, LearnsItsChancesWithoutDrafting) {
  const auto chance_after_pairs = [](bool repeat) {
    NgramDrafter drafter;
    drafter.begin(std::vector<Token>{0});
    for (Token first = 1; first < 400; first += 4) {
      for (const Token token : {first, first + 1, first + 2, first, repeat ? first + 1 : first + 3})
        drafter.push(token);
    }
    drafter.push(1);
    return drafter.chances(1).at(0);
  };
  EXPECT_GT(chance_after_pairs(true), 0.9);
  EXPECT_LT(chance_after_pairs(false), 0.05);
}

}  // namespace
}  // namespace lowbit
