#include "base/thread_sets.h"

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>

#include "base/affinity.h"
#include "base/thread_pool.h"
#include "os/cores.h"
#include "support/errors.h"

namespace lowbit {
namespace {

using Counts = std::vector<int>;
constexpr size_t kPromptRows = 100;

std::vector<os::CoreClass> phone() {
  return {{1, {7}}, {3, {4, 5, 6}}, {4, {0, 1, 2, 3}}};
}

/// Without numbers of CPUs, so that no thread is moved.
std::vector<os::CoreClass> even(int cores) {
  return {{cores, {}}};
}

Counts decode_counts(const ThreadSets& thread_sets) {
  Counts counts;
  for (const ThreadSet& thread_set : thread_sets.decode_candidates()) counts.push_back(thread_set.threads);
  return counts;
}

TEST(ThreadSets, PrefillTakesAllCoresAndDecodeTriesTheBigOnes) {
  const ThreadSets thread_sets(phone(), {});
  EXPECT_EQ(thread_sets.best_for(kPromptRows), (ThreadSet{8, {}, true}));
  ASSERT_EQ(decode_counts(thread_sets), (Counts{8, 4}));
  EXPECT_EQ(thread_sets.decode_candidates()[1], (ThreadSet{4, {7, 4, 5, 6}, true}));
}

TEST(ThreadSets, OnlyManyEvenCoresAreTriedInHalves) {
  EXPECT_EQ(decode_counts(ThreadSets(even(2), {})), Counts{2});
  EXPECT_EQ(decode_counts(ThreadSets(even(12), {})), Counts{12});
  EXPECT_EQ(decode_counts(ThreadSets(even(96), {})), (Counts{96, 48, 24}));
}

TEST(ThreadSets, CountsThatAreAskedForAreKept) {
  const ThreadSets both(phone(), {}, 3, 6);
  EXPECT_EQ(both.size(), 6);
  EXPECT_EQ(both.prefill().threads, 6);
  EXPECT_EQ(decode_counts(both), Counts{3});
  EXPECT_EQ(ThreadSets(phone(), {}, 3).prefill(), (ThreadSet{3, {}, true}));
  EXPECT_EQ(ThreadSets(phone(), {}, 1).prefill(), (ThreadSet{1, {7}, false}));
  const ThreadSets prefill_only(phone(), {}, 0, 2);
  EXPECT_EQ(prefill_only.size(), 8);
  EXPECT_EQ(decode_counts(prefill_only), (Counts{8, 4}));
}

TEST(ThreadSets, MoreThreadsThanCpusRaceOneForEachCore) {
  const std::vector<os::CoreClass> with_siblings = {{2, {0, 1, 2, 3}}};
  EXPECT_EQ(decode_counts(ThreadSets(with_siblings, {}, 4)), Counts{4});
  EXPECT_EQ(decode_counts(ThreadSets(with_siblings, {}, 8)), (Counts{8, 2}));
}

TEST(ThreadSets, AQuotaIsRoundedUpOnlyWhereMuchWouldGoUnused) {
  const auto counts = [](double quota, int threads) {
    const ThreadSets thread_sets(even(8), quota, threads);
    return Counts{thread_sets.size(), thread_sets.prefill().threads, thread_sets.best_for(1).threads};
  };
  EXPECT_EQ(counts(0.2, 0), (Counts{1, 1, 1}));
  EXPECT_EQ(counts(1.05, 0), (Counts{1, 1, 1}));
  EXPECT_EQ(counts(1.5, 0), (Counts{2, 2, 2}));
  EXPECT_EQ(counts(4.2, 0), (Counts{4, 4, 4}));
  EXPECT_EQ(counts(20, 0), (Counts{8, 8, 8}));
  EXPECT_EQ(counts(2, 32), (Counts{32, 2, 2}));
}

TEST(ThreadSets, TheThreadForAFractionOfAQuotaMustPayForItsCpuTime) {
  const ThreadSets thread_sets(even(8), 1.5);
  ASSERT_EQ(decode_counts(thread_sets), (Counts{2, 1}));
  const ThreadSet& two = thread_sets.decode_candidates()[0];
  EXPECT_DOUBLE_EQ(thread_sets.sustained_seconds(two, 0.75, 1.5), 1);
  EXPECT_DOUBLE_EQ(thread_sets.sustained_seconds(thread_sets.decode_candidates()[1], 1, 1), 1);
  // Between the scheduler's ticks, the other thread's time has not been counted yet.
  EXPECT_DOUBLE_EQ(thread_sets.sustained_seconds(two, 0.003, 0.003), 0.004);
  EXPECT_DOUBLE_EQ(ThreadSets(even(2), {}).sustained_seconds(two, 0.75, 1.5), 0.75);
}

/// Calls `visit(worker)` once on each active thread: no item ends until all have begun.
template <class Visit>
void on_each_thread(ThreadPool& pool, const Visit& visit) {
  std::atomic<int> waiting = pool.active();
  pool.for_each(pool.active(), [&](size_t, int worker) {
    visit(worker);
    for (--waiting; waiting > 0;) std::this_thread::yield();
  });
}

TEST(PoolThreadSets, EachStepGetsItsThreadSetAndNoOtherWorker) {
  ThreadPool pool(ThreadSets(even(8), {}, 2, 5));
  for (size_t round = 0; round < 300; ++round) {
    const int limit = 1 + static_cast<int>(round % 7);
    const bool is_prefill = round % 3 == 0;
    pool.set_limit(limit);
    pool.run_with(pool.thread_sets().best_for(is_prefill ? kPromptRows : 1), [&] {
      ASSERT_EQ(pool.active(), std::min(limit, is_prefill ? 5 : 2));
      std::vector<int> visits(pool.active());
      pool.for_each(200, [&](size_t, int worker) { ++visits.at(worker); });
      if (round < 21) on_each_thread(pool, [&](int worker) { ++visits.at(worker); });
    });
  }
}

TEST(PoolThreadSets, AStepThatFailsGivesItsThreadSetBack) {
  ThreadPool pool(ThreadSets(even(8), {}, 2, 3));
  EXPECT_EQ(error_of([&] { pool.run_with(pool.thread_sets().best_for(1), [] { fail("no"); }); }), "no");
  EXPECT_EQ(pool.active(), 3);
}

#if defined(__linux__)

TEST(PoolThreadSets, BigCoresAreKeptToForTheStepOnly) {
  const std::vector<int> allowed = os::allowed_cpus();
  if (allowed.size() < 2) GTEST_SKIP() << "needs two CPUs";
  // One CPU stands for two big cores.
  const std::vector<os::CoreClass> classes = {{2, {allowed[1]}}, {1, {allowed[0]}}};
  ThreadPool pool(ThreadSets(classes, {}, 2, 3));
  const auto places_in_step = [&](size_t rows) {
    std::vector<std::vector<int>> places;
    pool.run_with(pool.thread_sets().best_for(rows), [&] {
      places.resize(pool.active());
      on_each_thread(pool, [&](int worker) { places[worker] = os::allowed_cpus(); });
    });
    return places;
  };
  EXPECT_EQ(places_in_step(1), std::vector(2, classes[0].cpus));
  EXPECT_EQ(os::allowed_cpus(), allowed);
  EXPECT_EQ(places_in_step(kPromptRows), std::vector(3, allowed));
}

TEST(ScopedAffinity, NeverGoesBeyondWhatWasAllowed) {
  const std::vector<int> allowed = os::allowed_cpus();
  const ScopedAffinity first(std::vector{allowed.front()});
  const ScopedAffinity last(std::vector{allowed.back()});
  EXPECT_EQ(os::allowed_cpus(), std::vector{allowed.front()});
}

/// The lines of a thread's status that say whether it sleeps, and how often it has stopped running.
std::string activity_of(const std::filesystem::path& thread) {
  std::string activity;
  std::ifstream status(thread / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:") || line.find("ctxt_switches") != std::string::npos) activity += line;
  }
  return activity;
}

/// Waits until the thread has gone to sleep and stays so.
std::string activity_at_rest(const std::filesystem::path& thread) {
  std::string before;
  for (int look = 0; look < 3000; ++look, std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    const std::string now = activity_of(thread);
    if (now == std::exchange(before, now) && now.find("sleeping") != std::string::npos) return before;
  }
  ADD_FAILURE() << "a worker never went to sleep: " << before;
  return before;
}

TEST(PoolThreadSets, IdleWorkersSleepAndLoopsDoNotWakeThoseLeftOut) {
  ThreadPool pool(ThreadSets(even(8), {}, 3));
  std::vector<std::filesystem::path> threads(3);
  on_each_thread(pool, [&](int worker) { threads[worker] = std::filesystem::canonical("/proc/thread-self"); });
  activity_at_rest(threads[1]);
  pool.set_limit(2);
  on_each_thread(pool, [](int) {});
  const std::string left_out = activity_at_rest(threads[2]);
  for (int loop = 0; loop < 20; ++loop) on_each_thread(pool, [](int) {});
  activity_at_rest(threads[1]);
  EXPECT_EQ(activity_of(threads[2]), left_out);
}

#endif

}  // namespace
}  // namespace lowbit
