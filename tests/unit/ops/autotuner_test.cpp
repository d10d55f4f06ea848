#include "ops/autotuner.h"

#include <set>

#include <gmock/gmock.h>

#include "base/thread_sets.h"
#include "formats/catalog.h"
#include "ops/kernel_choices.h"
#include "ops/thread_tuner.h"
#include "support/errors.h"

namespace lowbit {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> choice_names(size_t tokens, std::string_view tuning, const Isa& isa = isa_named("portable")) {
  const Linear linear({&formats::kQ4_0, layout_for(isa, encodings::kInt4), 64, 64}, {}, isa, Activations::grouped);
  std::vector<std::string> names;
  for (const KernelChoice& choice : kernel_choices(linear, BatchSizeBucket(tokens), TuningOptions::named(tuning))) {
    names.push_back(choice.name());
  }
  return names;
}

TEST(KernelChoices, DecodeHasTheWinnersOfZen3AndZen5) {
  EXPECT_THAT(choice_names(1, "auto"), Contains("portable fused, streams=4, prefetch=0"));
  EXPECT_THAT(choice_names(1, "auto"), Contains("portable fused, streams=1, prefetch=4096"));
}

TEST(KernelChoices, FusedAndPanelMeetOnlyNearTheirCrossover) {
  const auto kinds = [](size_t tokens) {
    std::set<std::string> kernels;
    for (const std::string& name : choice_names(tokens, "auto")) kernels.insert(name.substr(0, name.find(',')));
    return kernels;
  };
  EXPECT_THAT(kinds(1), ElementsAre("portable fused"));
  EXPECT_THAT(kinds(16), ElementsAre("portable fused", "portable panel"));
  EXPECT_THAT(kinds(500), ElementsAre("portable panel"));
}

TEST(KernelChoices, AReplacedKernelIsARivalWhereItsSetSaysSo) {
  const Isa& earlier = isa_named("portable");
  const Linear linear({&formats::kQ4_0, layout_for(earlier, encodings::kInt4), 64, 64}, {}, earlier,
                      Activations::grouped);
  const MatmulKernel panel = linear.kernel_for(500);
  const auto names = [&](bool has_rivals) {
    return choice_names(500, "panel=8192",
                        earlier.extended("later", true, {.matmuls = {&panel, 1}, .has_rivals = has_rivals}));
  };
  EXPECT_THAT(names(true), ElementsAre("later panel, panel=8192", "portable panel, panel=8192"));
  EXPECT_THAT(names(false), ElementsAre("later panel, panel=8192"));
}

TEST(KernelChoices, FixedValuesLeaveNoChoice) {
  EXPECT_THAT(choice_names(4, "streams=2, prefetch=64, panel-from=5"),
              ElementsAre("portable fused, streams=2, prefetch=64"));
  EXPECT_THAT(choice_names(5, "panel=4096,panel-from=5"), ElementsAre("portable panel, panel=4096"));
}

TEST(TuningOptions, NamesWhatIsWrong) {
  EXPECT_THAT(error_of([] { TuningOptions::named("stream=1"); }), HasSubstr("streams, prefetch, panel, panel-from"));
  for (const char* text : {"streams", "streams=", "streams=0", "streams=5", "streams=1x", "streams=-1"}) {
    EXPECT_THAT(error_of([&] { TuningOptions::named(text); }), HasSubstr("from 1 to 4")) << text;
  }
}

TEST(BatchSizeBucket, DoublesUpTo64) {
  std::set<std::string> names;
  for (size_t tokens = 1; tokens < 300; ++tokens) {
    const BatchSizeBucket token_class(tokens);
    EXPECT_TRUE(token_class.least <= tokens && tokens <= token_class.most) << tokens;
    names.insert(token_class.name());
  }
  EXPECT_THAT(names, ElementsAre("1 token", "17 to 32 tokens", "2 tokens", "3 to 4 tokens", "33 to 64 tokens",
                                 "5 to 8 tokens", "65 or more tokens", "9 to 16 tokens"));
}

TEST(Autotuner, HandsOnEachChoiceOnceItHasWonADuel) {
  Autotuner first;
  Race& race = first.race("work", {{"slow"}, {"quick"}, {"untried"}});
  EXPECT_TRUE(first.take_new_choices().empty());
  while (race.leader() == 0) race.record(0, race.runner(0) == 0 ? 2 : 1);
  const Autotuner::Choices choices = first.take_new_choices();
  EXPECT_EQ(choices, (Autotuner::Choices{{"work", "quick"}}));
  EXPECT_TRUE(first.take_new_choices().empty());

  Autotuner next({}, choices);
  EXPECT_EQ(next.race("work", {{"slow"}, {"quick"}}).leader(), 1);
  EXPECT_TRUE(next.take_new_choices().empty());
  EXPECT_FALSE(Autotuner({.measures = false}).race("work", {{"slow"}, {"quick"}}).has_rivals());
}

/// Three threads on two cores race against two.
std::set<int> thread_sets_of_steps(Autotuner* autotuner, size_t rows, int limit) {
  ThreadPool pool(ThreadSets(std::vector<os::CoreClass>{{2, {}}}, {}, 3));
  pool.set_limit(limit);
  ThreadTuner tuner(pool, autotuner, 0);
  std::set<int> threads;
  for (int step = 0; step < 4; ++step) tuner.run_step(rows, [&] { threads.insert(pool.active()); });
  return threads;
}

TEST(ThreadTuner, RacesOnlyInDecodeWithAnAutotunerAndNoLimit) {
  Autotuner autotuners[3];
  EXPECT_THAT(thread_sets_of_steps(&autotuners[0], 1, 3), ElementsAre(2, 3));
  EXPECT_THAT(thread_sets_of_steps(&autotuners[1], 100, 3), ElementsAre(3));
  EXPECT_THAT(thread_sets_of_steps(&autotuners[2], 1, 1), ElementsAre(1));
  EXPECT_THAT(thread_sets_of_steps(nullptr, 1, 3), ElementsAre(3));
}

TEST(ThreadTuner, ThePoolsOtherWorkFollowsTheLeader) {
  ThreadPool pool(ThreadSets(std::vector<os::CoreClass>{{2, {}}}, {}, 3));
  Autotuner autotuner({}, {{"threads of a model under 1 MB, 1 token, at most 3 threads", "2 threads"}});
  ThreadTuner(pool, &autotuner, 0).run_step(1, [] {});
  EXPECT_EQ(pool.thread_sets().best_for(1).threads, 2);
}

}  // namespace
}  // namespace lowbit
