
#include <deque>
#include <vector>

#include <gtest/gtest.h>

#include "engine/batching/reply_job.h"
#include "engine/speculation/ngram_drafter.h"
#include "model/model.h"
#include "text/tokenizer.h"
#include "unit/engine/letter_tokenizer.h"

namespace lowbit {
namespace {

/// With or without a window.
class Batching : public testing::TestWithParam<size_t> {
 protected:
  struct Result {
    std::string text;
    std::optional<ReplyEnd> end;
    size_t end_step = 0;
    bool is_cancelled = false;
  };

  /// Texts of one kind start alike.
  static ReplySpec job_of(Token kind, size_t length, size_t max_tokens = 20) {
    ReplySpec job{{}, {.sampling = {.temperature = 2, .seed = length}, .max_tokens = max_tokens}};
    for (Token at = 0; at < static_cast<Token>(length); ++at) job.prompt.push_back((kind + at * at / 3) % 26);
    return job;
  }

  Result& add(Batcher& to, const ReplySpec& job) {
    Result& result = results.emplace_back();
    const auto on_event = [this, &result](const ReplyEvent& event) {
      result.end_step = steps;
      result.text += event.text;
      result.end = event.end;
    };
    add_reply(to, job, {on_event, [&result] { return result.is_cancelled; }}, tokenizer);
    return result;
  }

  size_t drain(Batcher& batcher) {
    size_t computed = 0;
    for (; batcher.size() > 0; ++steps) computed += batcher.step().prefilled;
    return computed;
  }

  size_t reused_by(Batcher& batcher, const ReplySpec& job) {
    const Result& result = add(batcher, job);
    drain(batcher);
    EXPECT_EQ(result.text, alone(job));
    return result.end->reused_tokens;
  }

  std::string alone(const ReplySpec& job) {
    Context own(model, pool, settings);
    Sequence sequence(own);
    return generate(sequence, tokenizer, job.prompt, job.options).text;
  }

  TinyCheckpoint files{GetParam()};
  Checkpoint checkpoint = with_tokenizer(files);
  Tokenizer tokenizer{checkpoint};
  ThreadPool pool{2};
  Reporter reporter;
  Model model{checkpoint, {}, pool, reporter};
  ContextOptions settings{.length = 400, .batch = 48};
  Context context{model, pool, settings};
  std::deque<Result> results;
  size_t steps = 0;  ///< Those of `drain`.
};

INSTANTIATE_TEST_SUITE_P(Windows, Batching, testing::Values(0, 40));

TEST_P(Batching, EachReplyIsAsItWouldBeAlone) {
  Batcher batcher(context, {.texts = 6});
  std::vector<ReplySpec> jobs;
  for (size_t index = 0; index < 40; ++index) {
    add(batcher, jobs.emplace_back(job_of(static_cast<Token>(index % 3), 1 + index * 67 % 390, 1 + index * 13 % 90)));
    for (size_t step = 0; step < index % 7; ++step) batcher.step();
  }
  drain(batcher);
  for (size_t index = 0; index < jobs.size(); ++index) EXPECT_EQ(results[index].text, alone(jobs[index])) << index;
}

TEST_P(Batching, EqualPromptsArePrefilledOnce) {
  Batcher batcher(context);
  for (int twin = 0; twin < 4; ++twin) add(batcher, job_of(1, 200));
  EXPECT_EQ(drain(batcher), 200 + 3);
  for (const Result& result : results) EXPECT_EQ(result.text, alone(job_of(1, 200)));
}

TEST_P(Batching, AShortPromptWaitsOnlyForWhatItShares) {
  Batcher batcher(context);
  const Result& longer = add(batcher, job_of(1, 390, 1));
  const Result& shorter = add(batcher, job_of(1, 70, 1));
  while (!shorter.end) batcher.step();
  EXPECT_FALSE(longer.end);
  EXPECT_EQ(shorter.end->reused_tokens, 69);
  EXPECT_EQ(shorter.text, alone(job_of(1, 70, 1)));
}

TEST_P(Batching, APromptIsReusedAfterALongReply) {
  Batcher batcher(context);
  EXPECT_EQ(reused_by(batcher, job_of(1, 150, 200)), 0);
  EXPECT_EQ(reused_by(batcher, job_of(1, 170)), 150);
}

TEST_P(Batching, PromptsShareAllOfAPrefixThatHasLeftTheWindow) {
  Batcher batcher(context);
  for (const size_t shared : {0, 250, 101, 192, 7}) {
    ReplySpec job = job_of(1, 380);
    job.prompt[shared] = 27;
    EXPECT_EQ(reused_by(batcher, shared == 0 ? job_of(1, 380) : job), shared);
  }
}

TEST_P(Batching, SnapshotsOfSmallStepsTakeAtMostTwiceThePagesOfFullAttention) {
  Context narrow(model, pool, {.length = 400, .batch = 5});
  Batcher batcher(narrow);
  reused_by(batcher, job_of(1, 6 * kChunk, 1));
  EXPECT_LE(narrow.kv_bytes_held(), 2 * 6 * TinyCheckpoint::kLayers * kChunk * TinyCheckpoint::kKvWidth * 2 * 2);
  EXPECT_EQ(reused_by(batcher, job_of(1, 131, 1)), 130);
}

TEST_P(Batching, WithoutRoomForSnapshotsOneIsTakenWherePromptsPart) {
  Batcher batcher(context, {.bytes = 1});
  std::vector<size_t> reused;
  for (const Token own : {27, 28, 29}) {
    ReplySpec job = job_of(1, 380);
    job.prompt[100] = own;
    reused.push_back(reused_by(batcher, job));
  }
  EXPECT_EQ(reused, (std::vector<size_t>{0, GetParam() == 0 ? 100U : 0U, 100}));
}

TEST_P(Batching, AJobIsGivenDraftsWhileItIsAloneAndItsReplyStaysTheSame) {
  std::vector<std::unique_ptr<Drafter>> drafters;
  drafters.push_back(std::make_unique<NgramDrafter>());
  // On a clock that stands still, drafts cost nothing.
  Speculator speculator(std::move(drafters), {.clock = [] { return 0.0; }});
  Batcher batcher(context, {}, &speculator);
  ReplySpec looping = job_of(1, 10, 380);
  looping.options.sampling.temperature = 0;
  const Result& result = add(batcher, looping);
  size_t accepted = 0;
  for (size_t step = 1; !result.end; ++step) {
    if (step % 23 == 0) add(batcher, job_of(2, 5, 3));
    const bool is_alone = batcher.size() == 1;
    const DraftCounts drafts = batcher.step().drafts;
    accepted += drafts.accepted;
    EXPECT_TRUE(is_alone || drafts.drafted == 0);
  }
  drain(batcher);
  EXPECT_GT(accepted, 50);
  EXPECT_EQ(result.text, alone(looping));
  EXPECT_EQ(results.back().text, alone(job_of(2, 5, 3)));
}

TEST_P(Batching, ALongTextOutlastsShortOnesButNotForEver) {
  Batcher batcher(context, {.texts = 4});
  const auto run_short_ones = [&](size_t count) {
    for (size_t index = 0; index < count; ++index) {
      add(batcher, job_of(static_cast<Token>(2 + index % 20), 10, 1));
      drain(batcher);
    }
  };
  reused_by(batcher, job_of(1, 200, 1));
  run_short_ones(30);
  EXPECT_EQ(reused_by(batcher, job_of(1, 200, 1)), 199);
  run_short_ones(200);
  EXPECT_EQ(reused_by(batcher, job_of(1, 200, 1)), 0);
}

TEST_P(Batching, WithoutACacheEveryPageComesBack) {
  Batcher batcher(context, {.bytes = 0});
  for (const size_t length : {100, 100, 30}) add(batcher, job_of(1, length));
  drain(batcher);
  EXPECT_EQ(context.kv_bytes_held(), 0);
}

TEST_P(Batching, PastTheLimitOnBytesOnlyTheNewestStays) {
  Batcher batcher(context, {.bytes = 1});
  reused_by(batcher, job_of(1, 100, 1));
  const size_t held = context.kv_bytes_held();
  reused_by(batcher, job_of(2, 100, 1));
  EXPECT_EQ(context.kv_bytes_held(), held);
  EXPECT_EQ(reused_by(batcher, job_of(2, 100, 1)), 99);
}

TEST_P(Batching, ACancelledPromptStopsAtOnceAndIsRemembered) {
  Batcher batcher(context);
  Result& result = add(batcher, job_of(1, 300));
  batcher.step();
  result.is_cancelled = true;
  EXPECT_EQ(drain(batcher), 0);
  EXPECT_EQ(result.end->finish, Finish::cancelled);
  EXPECT_EQ(reused_by(batcher, job_of(1, 300)), settings.batch);
}

TEST_P(Batching, APrefixIsReusedOnlyInItsOwnScope) {
  Batcher batcher(context);
  const auto reused_in = [&](std::optional<std::string> scope) {
    ReplySpec job = job_of(1, 30, 1);
    job.cache_scope = std::move(scope);
    return reused_by(batcher, job);
  };
  for (int turn = 0; turn < 2; ++turn) EXPECT_EQ(reused_in(std::nullopt), 0);
  EXPECT_EQ(context.kv_bytes_held(), 0);
  for (const char* scope : {"", "a", "b"}) EXPECT_EQ(reused_in(scope), 0);
  for (const char* scope : {"", "a", "b"}) EXPECT_EQ(reused_in(scope), 29);
  EXPECT_EQ(reused_in(std::nullopt), 0);
}

TEST_P(Batching, AJobNeverWaitsForThePrefillOfAnotherScope) {
  Batcher batcher(context);
  ReplySpec job = job_of(1, 200, 1);
  add(batcher, job);
  job.cache_scope = "other";
  add(batcher, job);
  job.cache_scope.reset();
  add(batcher, job);
  add(batcher, job);
  EXPECT_EQ(drain(batcher), 4 * 200);
  // Had any of them waited, the others would have ended before it.
  for (const Result& result : results) EXPECT_EQ(result.end_step, results[0].end_step);
}

TEST_P(Batching, AFailedStepEndsEveryJobAndLeavesNothingInTheCache) {
  bool is_broken = false;
  ContextOptions observed = settings;
  observed.observer = [&](const Site&, const Matrix&) {
    if (is_broken) fail("the weights have changed");
  };
  Context fragile(model, pool, observed);
  Batcher batcher(fragile);
  add(batcher, job_of(1, 10));
  add(batcher, job_of(2, 300));
  batcher.step();
  is_broken = true;
  batcher.step();
  for (const Result& result : results) EXPECT_EQ(result.end.value().error, "the weights have changed");
  EXPECT_EQ(batcher.failure(), "the weights have changed");
  EXPECT_EQ(fragile.kv_bytes_held(), 0);

  is_broken = false;
  EXPECT_EQ(reused_by(batcher, job_of(1, 10)), 0);
  EXPECT_EQ(batcher.failure(), std::nullopt);
}

TEST_P(Batching, AJobWhoseEventsNobodyTakesOutgrowsItsBudgetAlone) {
  RequestBudget budget(30'000, [] { return 0.0; });
  Batcher batcher(context);
  ReplySpec job = job_of(1, 5, 300);
  job.alternatives = 20;
  job.account = std::make_shared<MemoryAccount>(budget);
  const Result& attended = add(batcher, job);
  job.account = std::make_shared<MemoryAccount>(budget);
  std::vector<ReplyEvent> unread;
  add_reply(batcher, job, {[&](ReplyEvent event) { unread.push_back(std::move(event)); }}, tokenizer);
  drain(batcher);
  EXPECT_EQ(attended.text, alone(job));
  EXPECT_TRUE(unread.back().end.value().error.starts_with("out of memory"));
  EXPECT_EQ(batcher.failure(), std::nullopt);
  unread.clear();
  EXPECT_EQ(budget.held_bytes(), 0);
}

TEST_P(Batching, AFaultyJobEndsAlone) {
  Batcher batcher(context);
  ReplySpec biased = job_of(1, 5);
  biased.options.biases = {{1000000, 1}};
  const Result& good = add(batcher, job_of(1, 5));
  const Result& late = add(batcher, biased);
  const Result& early = add(batcher, {{1000000}, {}});
  drain(batcher);
  EXPECT_EQ(good.text, alone(job_of(1, 5)));
  EXPECT_NE(late.end->error, "");
  EXPECT_NE(early.end->error, "");
}

}  // namespace
}  // namespace lowbit
