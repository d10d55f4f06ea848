#pragma once

#include <array>
#include <cstddef>

#include "engine/speculation/drafter.h"

namespace lowbit {

/// What a step costs by its number of rows, learnt from the steps that are taken. Costs are counted in plain steps, of
/// one row, so that they stay good while the context grows or the machine slows.
class StepCosts {
 public:
  /// Nothing else may be asked, and only plain steps recorded, until this holds.
  bool knows_plain_step() const { return sizes_[1].samples >= 2; }

  double in_steps(double seconds) const { return seconds / plain_seconds_; }

  /// Errs low where it has no recent measurement, which gets that size tried.
  double of(size_t rows) const;

  void record(size_t rows, double seconds);

 private:
  struct Size {
    double cost = 1;
    size_t samples = 0;
    size_t expiry = 0;  ///< The step at which it is forgotten.
  };

  bool is_known(size_t rows) const { return rows == 1 || steps_ < sizes_[rows].expiry; }

  std::array<Size, kLongestDraft + 2> sizes_{};  ///< By rows.
  double plain_seconds_ = 0;
  size_t steps_ = 0;
};

}  // namespace lowbit
