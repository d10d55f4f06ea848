#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "os/cores.h"

namespace lowbit {

/// The threads that work on one step of a model.
struct ThreadSet {
  int threads = 0;
  std::vector<int> cpus{};  ///< The CPUs that the threads are pinned to; empty for no pinning.
  bool is_uneven = false;   ///< Whether some may be on slower cores than others.

  friend bool operator==(const ThreadSet&, const ThreadSet&) = default;
};

/// The thread sets that a step may use. Prefill is compute-bound, so it takes every core. Decode is bound by memory
/// bandwidth and by hundreds of barriers per step, so the autotuner also tries smaller sets for it.
class ThreadSets {
 public:
  /// A step of more rows than this is prefill.
  static constexpr size_t kMostDecodeRows = 16;

  /// `quota` is the cgroup's limit in CPUs, which no thread set exceeds by much. A nonzero `threads` requests a count
  /// for every step, and a nonzero `prefill_threads` for prefill.
  ThreadSets(std::span<const os::CoreClass> classes, std::optional<double> quota, int threads = 0,
             int prefill_threads = 0);

  /// The threads to start.
  int size() const { return everyone_.threads; }
  const ThreadSet& everyone() const { return everyone_; }
  const ThreadSet& prefill() const { return prefill_; }
  /// The best thread set found so far for a step of `rows` rows, which must be at least 1.
  const ThreadSet& best_for(size_t rows) const;
  /// The largest comes first.
  std::span<const ThreadSet> decode_candidates() const { return decode_; }
  void set_best_for(size_t rows, size_t decode_candidate) { best_.at(rows - 1) = decode_candidate; }

  /// A step's time once cgroup throttling is counted, from its wall-clock and total CPU time.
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
