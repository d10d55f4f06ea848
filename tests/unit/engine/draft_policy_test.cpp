#include <functional>
#include <random>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "engine/speculation/policy.h"

namespace lowbit {
namespace {

/// A policy with one drafter, on a made-up machine whose plain step takes a second.
struct DraftSimulation {
  /// Returns the speed-up over plain steps.
  double run(size_t tokens) {
    double seconds = 0;
    size_t made = 0;
    while (made < tokens) {
      const DraftOffer offer{std::vector(kMaxDraftLength, acceptance_rate.rate()), backlog};
      const DraftPlan plan = policy.plan({&offer, 1});
      seconds += take(plan);
      made += 1 + check(plan.length);
    }
    return static_cast<double>(made) * step_seconds(1) / seconds;
  }

  double take(const DraftPlan& plan) {
    const double drafting = plan.length == 0 ? 0
                                             : draft_token_seconds * static_cast<double>(plan.length) +
                                                   prefill_seconds * static_cast<double>(backlog);
    if (plan.length > 0) policy.record_drafting(plan, backlog, drafting);
    const double step = step_seconds(plan.length + 1);
    policy.record_step(plan, step);
    backlog = plan.length == 0 && draft_token_seconds > 0 ? backlog + 1 : 0;
    return drafting + step;
  }

  bool draw_acceptance() {
    const bool is_accepted = static_cast<double>(random() % 1000) < 1000 * chance;
    acceptance_rate.record(is_accepted);
    return is_accepted;
  }

  size_t check(size_t length) {
    // A free drafter, like the n-gram one, updates its acceptance rate even when it drafts nothing.
    if (length == 0 && draft_token_seconds == 0) draw_acceptance();
    size_t accepted = 0;
    for (; accepted < length && draw_acceptance(); ++accepted) policy.record_accepted(0);
    return accepted;
  }

  std::function<double(size_t rows)> step_seconds;
  double chance;
  double draft_token_seconds = 0;
  double prefill_seconds = 0;

  DraftPolicy policy{1};
  AcceptanceRate acceptance_rate{0.75};
  size_t backlog = 0;
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

double cheap_rows(size_t rows) {
  return 0.8 + 0.2 * static_cast<double>(rows);
}

TEST(DraftPolicy, DraftsAtLengthWhenDraftsAreAccepted) {
  DraftSimulation simulation{cheap_rows, 1};
  EXPECT_GT(simulation.run(1000), 0.9 * 16 / cheap_rows(16));
}

TEST(DraftPolicy, FindsTheEndOfAKernelsBlock) {
  DraftSimulation simulation{[](size_t rows) { return rows == 1 ? 1 : rows <= 4 ? 1.3 : 4.0; }, 0.8};
  EXPECT_GT(simulation.run(3000), 0.9 * (1 + 0.8 + 0.64 + 0.512) / 1.3);
}

TEST(DraftPolicy, StopsWhenDraftsAreRejected) {
  DraftSimulation simulation{cheap_rows, 0.05};
  EXPECT_GT(simulation.run(1000), 0.99);
}

TEST(DraftPolicy, StopsWhereRowsCostAsMuchAsSteps) {
  DraftSimulation simulation{[](size_t rows) { return static_cast<double>(rows); }, 0.7};
  simulation.run(500);
  EXPECT_GT(simulation.run(4000), 0.97);
}

TEST(DraftPolicy, StopsAskingASlowDrafter) {
  DraftSimulation simulation{cheap_rows, 0.5, 0.7, 0.1};
  simulation.policy.record_prefill(0, 100, 10);
  EXPECT_GT(simulation.run(500), 0.98);
  EXPECT_EQ(simulation.run(2000), 1);
  EXPECT_FALSE(simulation.policy.expects_gain(0, std::vector(kMaxDraftLength, simulation.acceptance_rate.rate())));
}

TEST(DraftPolicy, ProbesRarelyAndNoticesADrafterImprove) {
  DraftSimulation simulation{cheap_rows, 0, 0.1};
  simulation.run(200);
  EXPECT_GT(simulation.run(2000), 0.985);
  simulation.chance = 0.95;
  simulation.run(500);
  EXPECT_GT(simulation.run(1000), 1.8);
}

TEST(DraftPolicy, RecoversFromAnInterruptedStep) {
  bool was_interrupted = false;
  const auto step_seconds = [&](size_t rows) {
    return rows > 1 && !std::exchange(was_interrupted, true) ? 100 : cheap_rows(rows);
  };
  DraftSimulation simulation{step_seconds, 1};
  simulation.run(100);
  EXPECT_GT(simulation.run(500), 3.5);
}

TEST(DraftPolicy, RecoversFromAColdDrafter) {
  DraftSimulation simulation{cheap_rows, 0.9, 50};
  simulation.policy.record_prefill(0, 5, 500);
  simulation.run(3);
  simulation.draft_token_seconds = 0.1;
  EXPECT_GT(simulation.run(500), 1.5);
}

TEST(DraftPolicy, KeepsItsGainWhenTheMachineChangesSpeed) {
  double slowness = 1;
  DraftSimulation simulation{[&](size_t rows) { return slowness * cheap_rows(rows); }, 1};
  for (const double next : {1.0, 5.0, 0.5}) {
    slowness = next;
    EXPECT_GT(simulation.run(1000), 3.3) << next;
  }
}

TEST(DraftPolicy, TakesTheBetterOffer) {
  DraftPolicy policy(2);
  for (int step = 0; step < 2; ++step) policy.record_step({}, 1);
  EXPECT_EQ(policy.plan(std::vector<DraftOffer>{{{0.5, 0.5}}, {{0.9, 0.9}}}).drafter, 1);
  for (int draft = 0; draft < 2; ++draft) policy.record_drafting({1, 2}, 0, 2);
  EXPECT_EQ(policy.plan(std::vector<DraftOffer>{{{0.5, 0.5}}, {{0.9, 0.9}}}).drafter, 0);
}

}  // namespace
}  // namespace lowbit
