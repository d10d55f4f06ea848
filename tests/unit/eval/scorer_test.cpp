#include "lab/eval/scorer.h"

#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "base/error.h"
#include "lab/eval/speed.h"
#include "lab/eval/statistics.h"

namespace lowbit {
namespace {

constexpr size_t kVocabulary = 1003;
constexpr size_t kRows = 9;

std::vector<float> random_logits(uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<float> logits(kRows * kVocabulary);
  for (float& logit : logits) logit = static_cast<float>(random() % 200000) / 10000 + 100;
  return logits;
}

Evaluation score(std::span<const float> logits, std::span<const float> reference, size_t batch = kRows,
                 int threads = 1) {
  std::vector<Token> targets(kRows);
  for (size_t row = 0; row < kRows; ++row) targets[row] = static_cast<Token>(row * 100);
  ThreadPool pool(threads);
  Scorer scorer(kVocabulary, pool);
  for (size_t row = 0; row < kRows; row += batch) {
    const size_t count = std::min(batch, kRows - row);
    const auto part = [&](std::span<const float> all) {
      return all.empty() ? all : all.subspan(row * kVocabulary, count * kVocabulary);
    };
    scorer.add(std::span(targets).subspan(row, count), part(logits), part(reference));
  }
  return scorer.result();
}

std::vector<double> probabilities(const std::vector<float>& logits, size_t row) {
  std::vector<double> result(kVocabulary);
  double total = 0;
  for (size_t i = 0; i < kVocabulary; ++i) total += result[i] = std::exp(double{logits[row * kVocabulary + i]});
  for (double& probability : result) probability /= total;
  return result;
}

TEST(Scorer, MatchesTheDefinitionsInDoublePrecision) {
  const std::vector<float> logits = random_logits(1);
  const std::vector<float> reference = random_logits(2);
  double loss = 0;
  double reference_loss = 0;
  double kl = 0;
  for (size_t row = 0; row < kRows; ++row) {
    const std::vector<double> q = probabilities(logits, row);
    const std::vector<double> p = probabilities(reference, row);
    loss -= std::log(q[row * 100]);
    reference_loss -= std::log(p[row * 100]);
    for (size_t i = 0; i < kVocabulary; ++i) kl += p[i] * std::log(p[i] / q[i]);
  }
  const Evaluation evaluation = score(logits, reference);
  EXPECT_EQ(evaluation.tokens, kRows);
  EXPECT_NEAR(std::log(evaluation.perplexity), loss / kRows, 1e-6);
  EXPECT_NEAR(std::log(evaluation.divergence->reference_perplexity), reference_loss / kRows, 1e-6);
  EXPECT_NEAR(evaluation.divergence->kl, kl / kRows, 1e-6);
  EXPECT_FALSE(score(logits, {}).divergence);
}

TEST(Scorer, AModelAgreesWithItself) {
  const std::vector<float> logits = random_logits(3);
  EXPECT_EQ(score(logits, logits).divergence->kl, 0);
  EXPECT_EQ(score(logits, logits).divergence->top1_agreement, 1);

  std::vector<float> changed = logits;
  changed[2 * kVocabulary + 5] = 130;
  EXPECT_DOUBLE_EQ(score(changed, logits).divergence->top1_agreement, 8.0 / 9);
}

TEST(Scorer, BatchesAndThreadsChangeNothing) {
  const std::vector<float> logits = random_logits(4);
  const std::vector<float> reference = random_logits(5);
  const Evaluation whole = score(logits, reference);
  for (const size_t batch : {1, 4}) {
    const Evaluation split = score(logits, reference, batch, 3);
    EXPECT_EQ(split.logits_hash, whole.logits_hash);
    EXPECT_EQ(split.perplexity, whole.perplexity);
    EXPECT_EQ(split.divergence->kl, whole.divergence->kl);
  }
}

TEST(Scorer, TheHashSeesOneBitAndTheOrderOfRows) {
  const std::vector<float> logits = random_logits(6);
  const uint64_t hash = score(logits, {}).logits_hash;
  for (const size_t place : {size_t{0}, size_t{1}, kVocabulary - 1, logits.size() - 2}) {
    std::vector<float> changed = logits;
    changed[place] = std::nextafter(changed[place], 0.0F);
    EXPECT_NE(score(changed, {}).logits_hash, hash) << place;
  }
  std::vector<float> swapped = logits;
  std::swap_ranges(swapped.begin(), swapped.begin() + kVocabulary, swapped.begin() + kVocabulary);
  EXPECT_NE(score(swapped, {}).logits_hash, hash);
}

TEST(Scorer, RefusesNanAndForeignTokens) {
  std::vector<float> logits = random_logits(7);
  logits.back() = std::nanf("");
  EXPECT_THROW(score(logits, {}, kRows, 2), Error);

  ThreadPool pool(1);
  Scorer scorer(2, pool);
  EXPECT_THROW(scorer.add(std::vector<Token>{2}, std::vector<float>{0, 1}), Error);
  EXPECT_THROW(scorer.result(), Error);
}

TEST(Speed, Median) {
  EXPECT_EQ(median({9, 1, 4}), 4);
  EXPECT_EQ(median({9, 1, 4, 2}), 3);
}

}  // namespace
}  // namespace lowbit
