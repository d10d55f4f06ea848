#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/core_classes.h"

namespace lowbit {

/// The threads that work on one step of a model.
struct ThreadSet {
  int threads = 0;
  std::vector<int> cpus{};  ///< Where they are kept. Empty leaves that to the system.
  bool is_uneven = false;   ///< Whether some may be on slower cores than others.

  friend bool operator==(const ThreadSet&, const ThreadSet&) = default;
};

/// The thread sets that a step may have. Prefill is bound by arithmetic, so it takes every core. Decode is bound by
/// memory and by waiting for the slowest thread, hundreds of times in a step, so smaller thread sets race the whole for
/// it.
class ThreadSets {
 public:
  /// A step of more rows than this is prefill.
  static constexpr size_t kMostDecodeRows = 16;

  /// `quota` is in CPUs, and no thread set goes far beyond it. `threads`, unless 0, asks for a count in every step;
  /// `prefill_threads`, unless 0, in prefill.
  ThreadSets(std::span<const CoreClass> classes, std::optional<double> quota, int threads = 0, int prefill_threads = 0);

  /// The threads to start.
  int size() const { return everyone_.threads; }
  const ThreadSet& everyone() const { return everyone_; }
  const ThreadSet& prefill() const { return prefill_; }
  /// The best so far for a step of this many rows, at least one.
  const ThreadSet& best_for(size_t rows) const;
  /// The largest comes first.
  std::span<const ThreadSet> decode_candidates() const { return decode_; }
  void set_best_for(size_t rows, size_t decode_candidate) { best_.at(rows - 1) = decode_candidate; }

  /// What a step takes in the long run, given its time by the clock and on all CPUs together.
  double sustained_seconds(const ThreadSet& thread_set, double seconds, double cpu_seconds) const;

 private:
  std::optional<double> quota_;
  ThreadSet prefill_;
  std::vector<ThreadSet> decode_;
  ThreadSet everyone_;
  std::array<size_t, kMostDecodeRows> best_{};
};

/// The threads worth starting here: one per physical core that affinity allows, within any cgroup CPU quota.
int default_thread_count();

}  // namespace lowbit
