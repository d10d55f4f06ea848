#include "ops/thread_tuner.h"

#include <bit>
#include <cmath>
#include <ctime>

#include <fmt/format.h>

#include "base/thread_sets.h"

namespace lowbit {
namespace {

/// A smaller thread set wins even if it is slower by this factor: it saves power, and other programs disturb it less.
constexpr double kSmallerThreadSetsCredit = 1.02;
/// A thread set's first step is not timed, since its cores are still waking up.
constexpr int kThreadSetWarmUpLaps = 1;

}  // namespace

void ThreadTuner::run_step(size_t rows, const std::function<void()>& step) {
  ThreadSets& thread_sets = pool_.thread_sets();
  const std::span<const ThreadSet> candidates = thread_sets.decode_candidates();
  // A limit on the pool's threads would distort the timings, so tuning waits until it is lifted.
  const bool is_limited = pool_.active() < candidates.front().threads;
  if (autotuner_ == nullptr || rows > ThreadSets::kMostDecodeRows || is_limited) {
    return pool_.run_with(thread_sets.best_for(rows), step);
  }
  Race& race = race_for(rows);
  const ThreadSet& thread_set = candidates[race.runner(rows)];
  const std::clock_t cpu_start = std::clock();
  const Stopwatch stopwatch;
  pool_.run_with(thread_set, step);
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  race.record(rows, thread_sets.sustained_seconds(thread_set, stopwatch.seconds(), cpu_seconds));
  thread_sets.set_best_for(rows, race.leader());
}

Race& ThreadTuner::race_for(size_t rows) {
  const BatchSizeBucket tokens(rows);
  Race*& race = races_[tokens.least];
  if (race != nullptr) return *race;
  std::vector<Race::Candidate> candidates;
  for (const ThreadSet& thread_set : pool_.thread_sets().decode_candidates()) {
    const double handicap = candidates.empty() ? 1 : candidates.back().handicap / kSmallerThreadSetsCredit;
    candidates.push_back({fmt::format("{} threads", thread_set.threads), handicap});
  }
  const std::string name =
      fmt::format("threads of a model under {} MB, {}, at most {}", std::bit_ceil((weight_bytes_ >> 20) + 1),
                  tokens.name(), candidates.front().name);
  return *(race = &autotuner_->race(name, candidates, kThreadSetWarmUpLaps));
}

}  // namespace lowbit
