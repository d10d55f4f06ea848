#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "base/race.h"
#include "base/stopwatch.h"
#include "ops/tuning_options.h"

namespace lowbit {

/// Tunes the choices that affect speed but not results: kernels, their memory access, and thread counts. Each choice is
/// a named Race. Not thread-safe.
class Autotuner {
 public:
  /// Maps the name of each race to the name of its best candidate.
  using Choices = std::map<std::string, std::string>;

  /// Races resume from the `earlier` choices.
  explicit Autotuner(const TuningOptions& options = {}, Choices earlier = {})
      : options_(options), earlier_(std::move(earlier)) {}

  const TuningOptions& options() const { return options_; }

  /// Finds or creates the named race, which lives as long as the autotuner. If the options forbid measuring, only the
  /// first candidate takes part.
  Race& race(const std::string& name, std::vector<Race::Candidate> candidates, int warm_up_laps = 0);

  /// The choices made or changed since the last call. A choice counts after one duel; otherwise a short-lived process
  /// would repeat the first duels at every start.
  Choices take_new_choices();

 private:
  TuningOptions options_;
  Choices earlier_;
  std::map<std::string, Race> races_;
};

/// A bucket of batch sizes that share their tuning: 1, 2, 3 to 4, 5 to 8, and so on up to 65 and more.
struct BatchSizeBucket {
  explicit BatchSizeBucket(size_t tokens);

  /// Such as "5 to 8 tokens".
  std::string name() const;

  size_t least;
  size_t most;
};

/// A hash of a problem's sizes, for the `work` of a Race.
inline uint64_t shape_key(std::initializer_list<size_t> sizes) {
  uint64_t work = 0;
  for (const size_t size : sizes) work = work * 1'000'003 + size;
  return work;
}

/// Calls `run(candidate)` with the race's next candidate, and records its time.
template <class Run>
void run_timed(Race& race, uint64_t work, const Run& run) {
  const Stopwatch stopwatch;
  run(race.runner(work));
  race.record(work, stopwatch.seconds());
}

}  // namespace lowbit
