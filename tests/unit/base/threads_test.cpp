#include <atomic>
#include <cfenv>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <sched.h>

#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "base/thread_sets.h"
#include "support/errors.h"

namespace lowbit {
namespace {

TEST(ThreadPool, RunsEachItemOnceLoopAfterLoop) {
  for (const int threads : {1, 2, 7, 12}) {
    ThreadPool pool(threads);
    for (size_t round = 0; round < 2000; ++round) {
      std::vector<int> visits(round % 50);
      std::vector<int> by_worker(threads);
      pool.for_each(visits.size(), [&](size_t item, int worker) {
        ++visits[item];
        ++by_worker.at(worker);
      });
      ASSERT_EQ(visits, std::vector<int>(round % 50, 1));
    }
  }
}

TEST(ThreadPool, CoversMoreItemsThanAShareCanCount) {
  ThreadPool pool(3);
  constexpr size_t kItems = (size_t{1} << 26) + 5;
  std::atomic<size_t> sum_of_squares = 0;
  pool.for_ranges(kItems, [&](size_t begin, size_t end, int) { sum_of_squares += end * end - begin * begin; });
  EXPECT_EQ(sum_of_squares, kItems * kItems);
}

TEST(ThreadPool, OthersTakeOverTheShareOfAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::atomic<size_t> done = 0;
  // Whoever has the first item waits for the last of the same share.
  pool.for_each(64, [&](size_t item, int) {
    if (item == 31) ++done;
    while (item == 0 && done == 0) std::this_thread::yield();
  });
  EXPECT_EQ(done, 1);
}

TEST(ThreadPool, LittleWorkStaysWithTheCaller) {
  ThreadPool pool(4);
  int calls = 0;
  pool.for_ranges(
      4, [&](size_t begin, size_t end, int worker) { calls += int{begin == 0 && end == 4 && worker == 0}; }, 4);
  EXPECT_EQ(calls, 1);
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  // Neither item ends until both have begun, which takes two threads.
  pool.for_each(2, [&](size_t, int) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 2);
}

TEST(ThreadPool, PassesOnAnErrorAndKeepsWorking) {
  ThreadPool pool(3);
  const auto fail_once = [](size_t item, int) {
    if (item == 70) fail("item {}", item);
  };
  EXPECT_EQ(error_of([&] { pool.for_each(100, fail_once); }), "item 70");
  EXPECT_EQ(error_of([&] { pool.for_each(50, fail_once); }), "no error");
}

TEST(FloatMode, IsStandardInsideAndTheHostsAfter) {
  const volatile float one = 1;
  const volatile float tiny = 1e-10F;
  std::fesetround(FE_UPWARD);
  volatile float inside = 0;
  {
    const StandardFloatMode mode;
    inside = one + tiny;
  }
  const volatile float after = one + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(inside, 1);
  EXPECT_GT(after, 1);
}

#if defined(__linux__)
TEST(CpuBudget, FollowsAffinity) {
  int threads = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) threads = default_thread_count();
  }).join();
  EXPECT_EQ(threads, 1);
}
#endif

}  // namespace
}  // namespace lowbit
