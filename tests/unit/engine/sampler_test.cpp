#include "engine/sampling/sampler.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numeric>
#include <set>

#include <gtest/gtest.h>

#include "base/exact_math.h"
#include "engine/sampling/logits.h"
#include "support/errors.h"

namespace lowbit {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr SamplingOptions kGreedy{.temperature = 0};

/// Bell-shaped multiples of 1/16, so that ties are common.
std::vector<float> random_logits(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<float> logits(count);
  for (float& logit : logits) {
    for (int term = 0; term < 4; ++term) logit += static_cast<float>(random() % 64) / 16 - 2;
  }
  return logits;
}

/// The definition: sort everything, then cut in the order of `transformers`.
std::vector<double> distribution(const std::vector<float>& logits, const SamplingOptions& options) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t id) { return std::pair(-logits[id], id); });
  if (options.top_k > 0) order.resize(std::min(order.size(), options.top_k));
  const auto weight = [&](size_t id) { return std::exp((logits[id] - logits[order[0]]) / options.temperature); };
  double total = 0;
  for (const size_t id : order) total += weight(id);

  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (const size_t id : order) {
    if (weight(id) < options.min_p) break;
    kept += probabilities[id] = weight(id);
    if (kept >= options.top_p * total) break;
  }
  for (double& probability : probabilities) probability /= kept;
  return probabilities;
}

std::vector<Token> draw(const std::vector<float>& logits, const SamplingOptions& options, size_t count) {
  Sampler sampler(options);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = sampler.sample(logits);
  return tokens;
}

TEST(Sampler, DrawsFromTheDefinedDistribution) {
  constexpr size_t kDraws = 10000;
  const std::vector<float> logits = random_logits(1001, 1);
  const SamplingOptions cases[] = {
      {.temperature = 1, .top_k = 0, .top_p = 1},
      {.temperature = 0.3, .top_k = 0, .top_p = 1},
      {.temperature = 2, .top_k = 5, .top_p = 1},
      {.temperature = 50, .top_k = 40, .top_p = 1},
      {.temperature = 1, .top_k = 5000, .top_p = 0.5},
      {.temperature = 1, .top_k = 0, .top_p = 0.97},
      {.temperature = 1, .top_k = 0, .top_p = 0},
      {.temperature = 1.5, .top_k = 0, .top_p = 1, .min_p = 0.2},
      {.temperature = 1, .top_k = 0, .top_p = 0.4, .min_p = 0.1},
      {.temperature = 0.8, .top_k = 40, .top_p = 0.9, .min_p = 0.05},
  };
  for (size_t index = 0; index < std::size(cases); ++index) {
    SamplingOptions options = cases[index];
    options.seed = index;
    std::vector<double> counts(logits.size());
    for (const Token token : draw(logits, options, kDraws)) ++counts[token];
    const std::vector<double> probabilities = distribution(logits, options);
    for (size_t id = 0; id < logits.size(); ++id) {
      const double expected = probabilities[id] * kDraws;
      // Five standard deviations, and a little more for rare tokens, whose counts are far from normal.
      const double tolerance = expected == 0 ? 0 : 5 * std::sqrt(expected) + 2;
      ASSERT_NEAR(counts[id], expected, tolerance) << "case " << index << ", token " << id;
    }
  }
}

/// What a seed means, without shortcuts: every token is weighed, and summed in the order of ids unless some are cut.
class PlainSampler {
 public:
  explicit PlainSampler(const SamplingOptions& options) : options_(options), random_(*options.seed) {}

  Token sample(std::vector<float> logits, const std::set<Token>& recent) {
    for (const Token id : recent) logits[id] = static_cast<float>(logits[id] - options_.presence_penalty);
    const float largest = std::ranges::max(logits);
    std::vector<float> weights(logits.size());
    exponentiate(logits, largest, static_cast<float>(1 / options_.temperature), weights);
    std::vector<Token> tokens(logits.size());
    std::iota(tokens.begin(), tokens.end(), 0);
    const auto drop_below = [&](double ratio) {
      const auto floor = static_cast<float>(largest + options_.temperature * exact::log(ratio));
      std::erase_if(tokens, [&](Token id) { return logits[id] < floor; });
    };
    const auto total = [&] {
      return std::accumulate(tokens.begin(), tokens.end(), 0.0,
                             [&](double sum, Token id) { return sum + weights[id]; });
    };

    drop_below(1e-12);
    if (options_.top_p < 1) {
      std::ranges::sort(tokens, {}, [&](Token id) { return std::pair(-logits[id], id); });
      if (options_.top_k > 0) tokens.resize(std::min(tokens.size(), options_.top_k));
      const double wanted = options_.top_p * total();
      size_t count = 1;
      for (double kept = weights[tokens[0]]; kept < wanted; ++count) kept += weights[tokens[count]];
      tokens.resize(count);
    }
    if (options_.min_p > 0) drop_below(options_.min_p);
    double point = static_cast<double>(random_() >> 11) * 0x1p-53 * total();
    return *std::ranges::find_if(tokens, [&](Token id) { return (point -= weights[id]) < 0; });
  }

 private:
  SamplingOptions options_;
  std::mt19937_64 random_;
};

TEST(Sampler, ShortcutsChangeNoToken) {
  const SamplingOptions cases[] = {
      {},
      {.temperature = 1, .top_k = 0, .top_p = 1},
      {.temperature = 30, .top_k = 0, .top_p = 1},
      {.temperature = 1, .top_k = 0, .top_p = 1, .min_p = 1e-4},
      {.temperature = 1, .top_k = 0, .top_p = 0.95},
      {.temperature = 1.2, .top_k = 0, .top_p = 0.999},
      {.temperature = 30, .top_k = 0, .top_p = 0.5},
      {.temperature = 1, .top_k = 0, .top_p = 0.9, .min_p = 1e-3},
      {.temperature = 1, .top_k = 9, .top_p = 0.9, .presence_penalty = 2},
      {.temperature = 1, .top_k = 0, .top_p = 0.9, .presence_penalty = -6},
  };
  for (size_t index = 0; index < std::size(cases); ++index) {
    SamplingOptions options = cases[index];
    options.seed = index;
    Sampler sampler(options);
    PlainSampler plain(options);
    for (uint32_t row = 0; row < 140; ++row) {
      // A few likely tokens, over a tail whose share of the weight changes from row to row.
      std::vector<float> logits = random_logits(1201, row);
      for (float& logit : logits) logit /= static_cast<float>(1 << row % 4 * 2);
      std::vector<Token> history = {1200, 5, 6, 5};
      for (uint32_t peak = 0; peak < 12; ++peak) {
        const auto id = static_cast<Token>((row * 37 + peak * peak) % logits.size());
        logits[id] = 10 - static_cast<float>(row % 7 + peak) / 2;
        if (peak % 2 == 0) history.push_back(id);
      }
      logits[row] = -kInfinity;
      ASSERT_EQ(sampler.sample(logits, history), plain.sample(logits, {history.begin(), history.end()}))
          << "case " << index << ", row " << row;
    }
  }
}

TEST(Sampler, GreedyFindsTheLargestAnywhere) {
  for (const size_t size : {1, 3, 127, 128, 129, 1001}) {
    for (const size_t best : {size_t{0}, size / 2, size - 1}) {
      std::vector<float> logits = random_logits(size, 2);
      logits[best] = 9;
      EXPECT_EQ(Sampler(kGreedy).sample(logits), static_cast<Token>(best));
    }
  }
}

TEST(Sampler, TiesGoToTheLowerId) {
  std::vector<float> logits(1000, 0);
  logits[300] = logits[301] = logits[700] = logits[900] = 1;
  EXPECT_EQ(Sampler(kGreedy).sample(logits), 300);
  EXPECT_EQ(std::ranges::max(draw(logits, {.top_k = 3, .top_p = 1, .seed = 1}, 100)), 700);
}

TEST(Sampler, ASeedPicksByTheStandardGeneratorAlone) {
  // Among 256 equal logits, the token is the top byte of the generator's output, which the C++ standard fixes.
  const SamplingOptions options{.top_k = 0, .top_p = 1, .seed = 42};
  std::mt19937_64 random(*options.seed);  // NOLINT(bugprone-random-generator-seed)
  for (const Token token : draw(std::vector<float>(256, 3), options, 100)) {
    EXPECT_EQ(token, static_cast<Token>(random() >> 56));
  }
}

TEST(Sampler, ReportsASeedThatRepeatsItsDraws) {
  const std::vector<float> logits = random_logits(500, 3);
  Sampler unseeded({});
  for (const Token token : draw(logits, {.seed = unseeded.seed()}, 50)) EXPECT_EQ(token, unseeded.sample(logits));
}

TEST(Sampler, IgnoresAndRestoresTheHostsRounding) {
  const std::vector<float> logits = random_logits(500, 4);
  const std::vector<Token> expected = draw(logits, {.seed = 1}, 2000);
  std::fesetround(FE_UPWARD);
  const std::vector<Token> tokens = draw(logits, {.seed = 1}, 2000);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(tokens, expected);
}

Token greedy_after(const std::vector<Token>& history, const std::vector<float>& logits, SamplingOptions options) {
  options.temperature = 0;
  Sampler sampler(options);
  const Token first = sampler.sample(logits, history);
  EXPECT_EQ(sampler.sample(logits, history), first);
  return first;
}

TEST(Sampler, RepeatPenaltyLowersLogitsOfEitherSignOnce) {
  EXPECT_EQ(greedy_after({0}, {4, 2.1F}, {.repeat_penalty = 2}), 1);
  EXPECT_EQ(greedy_after({0, 0, 0}, {4, 1.9F}, {.repeat_penalty = 2}), 0);
  EXPECT_EQ(greedy_after({0}, {-1, -1.9F}, {.repeat_penalty = 2}), 1);
}

TEST(Sampler, FrequencyCountsAndPresenceDoesNot) {
  EXPECT_EQ(greedy_after({0, 0, 0}, {4, 2}, {.presence_penalty = 1}), 0);
  EXPECT_EQ(greedy_after({0}, {4, 2}, {.presence_penalty = 2.5}), 1);
  EXPECT_EQ(greedy_after({0, 0, 0}, {4, 2}, {.frequency_penalty = 1}), 1);
  EXPECT_EQ(greedy_after({0, 2, 2}, {4, 2, 0}, {.presence_penalty = 9, .penalty_window = 2}), 0);
  EXPECT_EQ(greedy_after({0, 2, 2}, {4, 2, 0}, {.presence_penalty = 9, .penalty_window = 3}), 1);
}

TEST(Sampler, NeverDrawsABannedToken) {
  std::vector<float> logits(1000, -kInfinity);
  logits[777] = -1e30F;
  EXPECT_EQ(draw(logits, {.temperature = 1000, .top_k = 4}, 20), std::vector<Token>(20, 777));
}

TEST(Sampler, RefusesWhatItCannotDrawFrom) {
  for (const size_t place : {0, 130, 1000}) {
    for (const float bad : {std::nanf(""), kInfinity}) {
      std::vector<float> logits = random_logits(1001, 5);
      logits[place] = bad;
      EXPECT_NE(error_of([&] { draw(logits, kGreedy, 1); }).find("NaN"), std::string::npos);
    }
  }
  EXPECT_THROW(draw({-kInfinity, -kInfinity}, {}, 1), Error);
  EXPECT_THROW(greedy_after({2}, {1, 2}, {.repeat_penalty = 2}), Error);
  EXPECT_THROW(Sampler({.temperature = -1}), Error);
  EXPECT_THROW(Sampler({.top_p = std::nan("")}), Error);
  EXPECT_THROW(Sampler({.repeat_penalty = 0}), Error);
}

TEST(Logits, ExponentiateKeepsItsBound) {
  std::vector<float> logits(85003);
  for (size_t i = 0; i < logits.size(); ++i) logits[i] = static_cast<float>(i) / -1000;
  std::vector<float> weights(logits.size());
  exponentiate(logits, 0, 1, weights);
  EXPECT_EQ(weights[0], 1);
  for (size_t i = 0; i < logits.size(); ++i) {
    ASSERT_NEAR(weights[i] / std::exp(static_cast<double>(logits[i])), 1, 3e-7) << logits[i];
  }
  std::vector<float> tiny = {-87, -1e30F, -kInfinity};
  exponentiate(tiny, 0, 1, tiny);
  EXPECT_EQ(tiny, std::vector<float>(3, 0));
}

TEST(Logits, TheEstimateKeepsItsBound) {
  for (int step = 0; step <= 30000; ++step) {
    const float logits[] = {static_cast<float>(step) / -500, -61, -kInfinity};
    const double estimate = estimate_sum_exp_at_least(logits, 0, 0.5F, -60);
    ASSERT_NEAR(sum_exp_at_least(logits, 0, 0.5F, -60), estimate, kEstimateError * estimate) << logits[0];
  }
}

}  // namespace
}  // namespace lowbit
