#include "engine/generate.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "engine/speculation/model_drafter.h"
#include "engine/speculation/ngram_drafter.h"
#include "io/checkpoint.h"
#include "model/model.h"
#include "text/tokenizer.h"
#include "unit/engine/letter_tokenizer.h"

namespace lowbit {
namespace {

using Ids = std::vector<Token>;

/// Knows the text to come, and gets every `period`-th token of it wrong.
class ForeseeingDrafter : public Drafter {
 public:
  ForeseeingDrafter(Ids text, size_t period) : text_(std::move(text)), period_(period) {}

  void begin(std::span<const Token> text) override { length_ = text.size(); }
  void push(Token /*token*/) override { ++length_; }
  std::vector<double> chances(size_t most) const override { return std::vector(most, 1.0); }

  std::vector<Token> draft(size_t count, const Sampler& /*sampler*/) override {
    Ids drafts;
    for (size_t at = length_; at < length_ + count; ++at) {
      const Token right = at < text_.size() ? text_[at] : 0;
      drafts.push_back(at % period_ == 0 ? right + 1 : right);
    }
    return drafts;
  }

 private:
  Ids text_;
  size_t period_;
  size_t length_ = 0;
};

/// A tiny model whose tokens are letters, with or without a window, on a clock that only its steps and the tests move.
class Generating : public testing::TestWithParam<size_t> {
 protected:
  struct Outcome {
    Reply reply;
    Ids held;
  };

  Context timed_context(double step_seconds) {
    ContextOptions timed = settings;
    timed.observer = [this, step_seconds](const Site& site, const Matrix& rows) {
      if (site.kind != Site::Kind::input || site.index != 0) return;
      now += step_seconds * (0.9 + 0.1 * static_cast<double>(rows.rows));
    };
    return {model, pool, timed};
  }

  Speculator speculator_with(std::unique_ptr<Drafter> drafter) {
    std::vector<std::unique_ptr<Drafter>> drafters;
    drafters.push_back(std::move(drafter));
    return Speculator(std::move(drafters), {.clock = [this] { return now; }});
  }

  Outcome run(Speculator* speculator) {
    Context context = timed_context(1);
    Sequence sequence(context);
    // The copy starts any state of the hooks afresh.
    Reply reply = generate(sequence, tokenizer, prompt, options, GenerationHooks(hooks), speculator);
    EXPECT_EQ(context.length(0), sequence.tokens().size());
    return {std::move(reply), {sequence.tokens().begin(), sequence.tokens().end()}};
  }

  Ids followed_by(const Reply& reply) const {
    Ids text = prompt;
    text.insert(text.end(), reply.ids.begin(), reply.ids.end());
    return text;
  }

  Reply expect_as_plain(Speculator speculator) {
    const Outcome plain = run(nullptr);
    const Outcome outcome = run(&speculator);
    EXPECT_EQ(outcome.reply.ids, plain.reply.ids);
    EXPECT_EQ(outcome.reply.text, plain.reply.text);
    EXPECT_EQ(outcome.reply.finish, plain.reply.finish);
    EXPECT_EQ(outcome.reply.decode.tokens, plain.reply.decode.tokens);
    EXPECT_EQ(outcome.held, plain.held);
    return outcome.reply;
  }

  Speculator foreseeing(size_t period) {
    return speculator_with(std::make_unique<ForeseeingDrafter>(followed_by(run(nullptr).reply), period));
  }

  void expect_finish(Speculator speculator, Finish finish) {
    const Reply reply = expect_as_plain(std::move(speculator));
    EXPECT_EQ(reply.finish, finish);
    EXPECT_GT(reply.drafts.accepted, 0);
  }

  TinyCheckpoint files{GetParam()};
  Checkpoint checkpoint = with_tokenizer(files);
  Tokenizer tokenizer{checkpoint};
  ThreadPool pool{1};
  Reporter reporter;
  Model model{checkpoint, {}, pool, reporter};

  Ids prompt{3, 1, 4, 1, 5, 9, 2, 6};
  ContextOptions settings;
  GenerationOptions options{.sampling = {.temperature = 2, .frequency_penalty = 0.5, .seed = 7}, .max_tokens = 200};
  GenerationHooks hooks;
  double now = 0;
};

INSTANTIATE_TEST_SUITE_P(Windows, Generating, testing::Values(0, 40));

TEST_P(Generating, DraftsNeverChangeTheReply) {
  for (const char* kv : {"f16", "q4_0"}) {
    settings.kv = kv;
    for (const size_t period : {1, 3, 23, 1000}) {
      const DraftCounts drafts = expect_as_plain(foreseeing(period)).drafts;
      EXPECT_GT(drafts.drafted, 150);
      EXPECT_EQ(drafts.accepted == 0, period == 1);
      EXPECT_EQ(drafts.accepted == drafts.drafted, period == 1000);
    }
  }
}

TEST_P(Generating, DraftsFitInOneBatch) {
  settings.batch = 3;
  expect_finish(foreseeing(5), Finish::max_tokens);
  settings.batch = 1;
  EXPECT_EQ(expect_as_plain(foreseeing(5)).drafts.drafted, 0);
}

TEST_P(Generating, NgramsFollowAGreedyLoop) {
  options.sampling = {.temperature = 0};
  EXPECT_GT(expect_as_plain(speculator_with(std::make_unique<NgramDrafter>())).drafts.accepted, 20);
}

TEST_P(Generating, StopsAmidAcceptedDrafts) {
  const Reply whole = run(nullptr).reply;
  Speculator first = foreseeing(1000);
  Speculator second = foreseeing(1000);
  Speculator third = foreseeing(1000);

  options.stop_strings = {whole.text.substr(100, 5)};
  expect_finish(std::move(first), Finish::stop_string);
  hooks.is_cancelled = [asked = 0]() mutable { return ++asked > 120; };
  expect_finish(std::move(second), Finish::cancelled);
  const auto is_new = [&](Token token) { return std::count(whole.ids.begin(), whole.ids.begin() + 20, token) == 0; };
  options.stop_tokens = {*std::ranges::find_if(whole.ids, is_new)};
  expect_finish(std::move(third), Finish::stop_token);
}

TEST_P(Generating, FillsTheContext) {
  settings.length = 100;
  expect_finish(foreseeing(1000), Finish::context_full);

  prompt.resize(60, 8);
  options.max_tokens = 80;
  hooks.shorten_prompt = [](size_t /*limit*/) { return Ids{3, 1, 4, 7}; };
  Context draft = timed_context(0.05);
  const Reply reply = expect_as_plain(speculator_with(std::make_unique<ModelDrafter>(draft)));
  EXPECT_EQ(reply.finish, Finish::max_tokens);
  EXPECT_GT(reply.drafts.accepted, 50);
  EXPECT_EQ(reply.drafts.accepted, reply.drafts.drafted);
}

TEST_P(Generating, TheNextReplyReusesTheCache) {
  Context context = timed_context(1);
  Sequence sequence(context);
  Speculator speculator = foreseeing(7);
  hooks.is_cancelled = [asked = 0]() mutable { return ++asked > 301; };
  prompt = followed_by(generate(sequence, tokenizer, prompt, options, std::exchange(hooks, {}), &speculator));
  prompt.push_back(1);

  const Reply next = generate(sequence, tokenizer, prompt, options, {}, &speculator);
  EXPECT_EQ(next.reused_tokens, prompt.size() - 1);
  EXPECT_EQ(next.ids, run(nullptr).reply.ids);
}

TEST_P(Generating, AModelDraftsForItselfWithoutAMiss) {
  Context draft = timed_context(0.05);
  const DraftCounts drafts = expect_as_plain(speculator_with(std::make_unique<ModelDrafter>(draft))).drafts;
  EXPECT_GT(drafts.accepted, 150);
  EXPECT_EQ(drafts.accepted, drafts.drafted);
}

TEST_P(Generating, ADraftModelTakesBackItsMisses) {
  const Sampler sampler(options.sampling);
  Context context = timed_context(1);
  ModelDrafter drafter(context);
  drafter.begin(prompt);
  for (size_t right = 0; right <= kMaxDraftLength; ++right) {
    Context cold_context = timed_context(1);
    ModelDrafter cold(cold_context);
    cold.begin(prompt);
    Ids tokens = drafter.draft(kMaxDraftLength, sampler);
    ASSERT_EQ(tokens, cold.draft(kMaxDraftLength, sampler)) << right;

    tokens.resize(right + 1);
    tokens.back() ^= 1;
    for (const Token token : tokens) drafter.push(token);
    prompt.insert(prompt.end(), tokens.begin(), tokens.end());
    EXPECT_LE(drafter.backlog(), 1);
  }
}

TEST_P(Generating, ADraftStopsAtTheEndOfItsOwnContext) {
  settings.length = 100;
  Context draft = timed_context(0.05);
  settings = {};
  expect_finish(speculator_with(std::make_unique<ModelDrafter>(draft)), Finish::max_tokens);
}

TEST_P(Generating, ADraftAsSlowAsTheModelIsDropped) {
  Context draft = timed_context(1);
  expect_as_plain(speculator_with(std::make_unique<ModelDrafter>(draft)));
  EXPECT_LT(draft.length(0), 50);
}

TEST_P(Generating, PacingComesBeforeEachTokenAndDoesNotSteerDrafting) {
  settings.batch = 5;
  const DraftCounts unpaced = expect_as_plain(foreseeing(9)).drafts;
  Speculator speculator = foreseeing(9);
  std::string calls;
  hooks.on_text = [&](std::string_view /*text*/) { calls += 't'; };
  hooks.pace = [&](size_t reply_tokens) {
    calls += std::to_string(reply_tokens);
    now += 100;
  };
  EXPECT_EQ(run(&speculator).reply.drafts.drafted, unpaced.drafted);

  std::string expected = "00";
  for (size_t token = 0; token < options.max_tokens; ++token) expected += "1t";
  EXPECT_EQ(calls, expected);
}

}  // namespace
}  // namespace lowbit
