#pragma once

#include <cstddef>
#include <functional>
#include <map>

#include "base/thread_pool.h"
#include "ops/autotuner.h"

namespace lowbit {

/// Chooses the thread set for each step of one model, and autotunes that choice for decode.
class ThreadTuner {
 public:
  /// `weight_bytes` keeps the tuning of large and small models apart. Without an autotuner, a step gets the thread set
  /// that is best for the pool's other work.
  ThreadTuner(ThreadPool& pool, Autotuner* autotuner, size_t weight_bytes)
      : pool_(pool), autotuner_(autotuner), weight_bytes_(weight_bytes) {}

  /// Calls `step`, which computes at least one row.
  void run_step(size_t rows, const std::function<void()>& step);

 private:
  Race& race_for(size_t rows);

  ThreadPool& pool_;
  Autotuner* autotuner_;
  size_t weight_bytes_;
  std::map<size_t, Race*> races_;  ///< Keyed by BatchSizeBucket::least.
};

}  // namespace lowbit
