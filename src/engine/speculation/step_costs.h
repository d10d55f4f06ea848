#pragma once

#include <array>
#include <cstddef>

#include "engine/speculation/drafter.h"

namespace lowbit {

/// The measured cost of a decode step by its number of rows. The unit is a plain step, of one row, so that costs stay
/// valid as the context grows or the machine slows.
class StepCosts {
 public:
  /// Until this is true, the only other valid call is `record` with one row.
  bool knows_plain_step() const { return sizes_[1].samples >= 2; }

  double in_steps(double seconds) const { return seconds / plain_seconds_; }

  /// The cost of a step of `rows` rows. Without a recent measurement the estimate is optimistic, so the size is tried.
  double of(size_t rows) const;

  void record(size_t rows, double seconds);

 private:
  struct Size {
    double cost = 1;
    size_t samples = 0;
    size_t expiry = 0;  ///< The step count at which `cost` expires.
  };

  bool is_known(size_t rows) const { return rows == 1 || steps_ < sizes_[rows].expiry; }

  std::array<Size, kMaxDraftLength + 2> sizes_{};  ///< Indexed by the number of rows.
  double plain_seconds_ = 0;
  size_t steps_ = 0;
};

}  // namespace lowbit
