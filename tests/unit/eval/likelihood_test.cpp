#include "lab/eval/likelihood.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "engine/sampling/logits.h"
#include "engine/sequence.h"
#include "io/checkpoint.h"
#include "model/model.h"
#include "unit/model/tiny_checkpoint.h"

namespace lowbit {
namespace {

/// Groups share a start, as few-shot prompts do. Tokens come from so few that choices often share theirs too.
std::vector<std::vector<Continuation>> random_groups() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto extended = [&](std::vector<Token> tokens, size_t count) {
    for (size_t i = 0; i < count; ++i) tokens.push_back(static_cast<Token>(random() % 2));
    return tokens;
  };
  const std::vector<Token> examples = extended({}, 60);
  std::vector<std::vector<Continuation>> groups(40);
  for (auto& group : groups) {
    const std::vector<Token> prompt = extended(examples, random() % 10);
    for (const size_t longest : {40, 1, 3, 3}) {
      const size_t length = 1 + random() % longest;
      group.push_back({extended(prompt, length), length + random() % 2});
    }
  }
  return groups;
}

double log_probability_alone(const Continuation& text, Context& context) {
  const auto logits = Sequence(context).append(text.tokens, Sequence::Logits::all);
  std::vector<float> weights(TinyCheckpoint::kVocabulary);
  double total = 0;
  for (size_t i = text.tokens.size() - text.scored; i < text.tokens.size(); ++i) {
    const auto row = logits.subspan((i - 1) * weights.size(), weights.size());
    total += LogSoftmax(row, weights).log_probability(row[text.tokens[i]]);
  }
  return total;
}

void expect_same_as_alone(size_t window, size_t batch, int threads) {
  const TinyCheckpoint folder(window);
  ThreadPool pool(threads);
  Reporter silent;
  const Model model(Checkpoint(folder.path()), {}, pool, silent);
  Context context(model, pool, {.batch = batch});
  Context alone(model, pool);
  const auto groups = random_groups();

  size_t finished = 0;
  const auto results = score_continuations(groups, context, [&](size_t done, size_t) { finished = done; });
  EXPECT_EQ(finished, groups.size());
  EXPECT_EQ(context.kv_bytes_held(), 0U);
  for (size_t i = 0; i < groups.size(); ++i) {
    for (size_t j = 0; j < groups[i].size(); ++j) {
      ASSERT_EQ(results[i][j].log_probability, log_probability_alone(groups[i][j], alone)) << i << ", " << j;
    }
  }
}

TEST(Likelihood, SharingChangesNoBit) {
  expect_same_as_alone(0, 0, 2);
}

TEST(Likelihood, RecomputesWhatAWindowHasDropped) {
  expect_same_as_alone(8, 7, 1);
}

}  // namespace
}  // namespace lowbit
