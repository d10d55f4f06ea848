#pragma once

#include <cstddef>

#include "base/error.h"

namespace lowbit {

/// Bounds the time and memory that the schemas of one grammar take to compile. A step is a look-up or a few bytes kept.
class WorkLimit {
 public:
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > kMaxSteps)
      fail("the schema is too complex: it takes over {} steps to compile; simplify it", kMaxSteps);
  }

 private:
  static constexpr size_t kMaxSteps = 10'000'000;
  size_t spent_ = 0;
};

}  // namespace lowbit
