#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

namespace lowbit {

/// Atomic counters that tell which thread of a parallel loop finishes the last part of each job (a "whole"). That
/// thread can then start the dependent work, which saves a barrier.
class Countdowns {
 public:
  /// Resets `wholes` counters. Call it before the loop.
  void start(size_t wholes) {
    if (wholes > done_.size()) done_ = std::vector<std::atomic<size_t>>(wholes);
    for (size_t whole = 0; whole < wholes; ++whole) done_[whole].store(0, std::memory_order_relaxed);
  }

  /// Counts `parts` more of `total` as done. True for the thread that does the last, which then sees all writes.
  bool finishes(size_t whole, size_t parts, size_t total) {
    return parts == total || done_[whole].fetch_add(parts, std::memory_order_acq_rel) + parts == total;
  }

 private:
  std::vector<std::atomic<size_t>> done_;
};

}  // namespace lowbit
