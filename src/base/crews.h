#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/core_classes.h"

namespace lowbit {

/// The threads that work on one step of a model.
struct Crew {
  int threads = 0;
  std::vector<int> cpus{};  ///< Where they are kept. Empty leaves that to the system.
  bool is_uneven = false;   ///< Whether some may be on slower cores than others.

  friend bool operator==(const Crew&, const Crew&) = default;
};

/// Finds the quickest of several crews by letting each run a few steps. Heat, other programs and the length of the
/// context change the answer, so there is a rematch now and then.
class CrewRace {
 public:
  static constexpr size_t kLaps = 5;
  static constexpr size_t kStepsBetweenRaces = 1000;

  /// Whose turn it is; between races, the winner's.
  size_t runner(size_t crews) const { return step_ < crews * kLaps ? step_ / kLaps : winner_; }
  size_t winner() const { return winner_; }
  /// What that runner took. Crews come largest first, and a tie goes to the smaller.
  void record(size_t crews, double seconds);

 private:
  size_t step_ = 0;
  size_t winner_ = 0;
  double winning_seconds_ = 0;
  std::array<double, kLaps> laps_{};
};

/// Chooses the crew of each step. Prefill is bound by arithmetic, so it takes every core. Decode is bound by memory and
/// by waiting for the slowest thread, hundreds of times in a step, so smaller crews race the whole for it.
class Crews {
 public:
  /// A step of more rows than this is prefill.
  static constexpr size_t kMostDecodeRows = 16;

  /// `quota` is in CPUs, and no crew goes far beyond it. `threads`, unless 0, asks for a count in every step;
  /// `prefill_threads`, unless 0, in prefill.
  Crews(std::span<const CoreClass> classes, std::optional<double> quota, int threads = 0, int prefill_threads = 0);

  /// The threads to start.
  int size() const { return everyone_.threads; }
  const Crew& everyone() const { return everyone_; }
  const Crew& prefill() const { return prefill_; }
  /// The best so far for a step of this many rows, at least one.
  const Crew& best_for(size_t rows) const;
  std::span<const Crew> decode_candidates() const { return decode_; }

  /// The crew that is to run the next step of this many rows, and then the time that it took: by the clock, and
  /// on all CPUs together.
  const Crew& next_for(size_t rows) const;
  void record(size_t rows, double seconds, double cpu_seconds);

 private:
  std::optional<double> quota_;
  Crew prefill_;
  std::vector<Crew> decode_;
  Crew everyone_;
  std::array<CrewRace, kMostDecodeRows> races_{};
};

/// The threads worth starting here: one per physical core that affinity allows, within any cgroup CPU quota.
int default_thread_count();

}  // namespace lowbit
