#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "base/error.h"

namespace lowbit {

/// Bounds the time and memory that the schemas of one grammar take to compile. A step is a look-up or a few bytes kept.
class WorkLimit {
 public:
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > kMaxSteps)
      fail("the schema is too complex: it takes over {} steps to compile; simplify it", kMaxSteps);
    hold(steps * kBytesPerStep);
  }

  size_t spent() const { return spent_; }
  /// Whether so much is spent that optional work should be left undone, for the rest to fit.
  bool runs_low() const { return spent_ > kMaxSteps / 2 || held_ > kMaxSteps * kBytesPerStep; }

  /// Counts memory beyond the estimate that `spend` makes from its steps.
  void hold(size_t bytes) {
    held_ += bytes;
    if (on_growth_ && held_ > reported_) on_growth_(reported_ = held_ + kReportedAhead);
  }
  /// `on_growth` gets an estimate of the bytes in use whenever that rises, and may throw to end the compiling.
  void watch_memory(std::function<void(size_t bytes)> on_growth) { on_growth_ = std::move(on_growth); }

 private:
  static constexpr size_t kMaxSteps = 10'000'000;
  static constexpr size_t kBytesPerStep = 8;
  static constexpr size_t kReportedAhead = 16384;
  size_t spent_ = 0;
  size_t held_ = 0;
  size_t reported_ = 0;
  std::function<void(size_t bytes)> on_growth_;
};

}  // namespace lowbit
