#include "base/nearest_name.h"

#include <string>
#include <string_view>

#include <gtest/gtest.h>

namespace lowbit {
namespace {

std::string nearest(std::string_view typed) {
  const std::string choices[] = {"run",    "rm",     "rerank",  "q4_0",      "q4_k",
                                 "q4_k_m", "--temp", "--top-k", "--threads", "-t"};
  return nearest_name(typed, choices);
}

TEST(NearestName, FindsSlips) {
  EXPECT_EQ(nearest("rnu"), "run");
  EXPECT_EQ(nearest("Q4KM"), "q4_k_m");
  EXPECT_EQ(nearest("q40"), "q4_0");
  EXPECT_EQ(nearest("--top_k"), "--top-k");
  EXPECT_EQ(nearest("--thr"), "--threads");
}

TEST(NearestName, OffersNothingFarOff) {
  for (const char* typed : {"", "x", "dance", "--colour"}) EXPECT_EQ(nearest(typed), "") << typed;
  EXPECT_EQ(nearest(std::string(1'000'000, 'r')), "");
}

}  // namespace

}  // namespace lowbit
