#pragma once

#include <chrono>
#include <compare>
#include <cstddef>
#include <map>

#include "kernels/kernel.h"

namespace lowbit {

/// Finds the quicker of two ways to do some work that comes up again and again, by letting them take turns at first.
class Race {
 public:
  using Time = std::chrono::steady_clock::duration;

  /// Each runs this many laps.
  explicit Race(int laps_each) : laps_left_(2 * laps_each) {}

  bool is_decided() const { return laps_left_ == 0; }
  /// Whose turn it is, 0 or 1; in the end, the winner's.
  int runner() const { return is_decided() ? int{best_[1] < best_[0]} : laps_left_ % 2; }
  /// What that runner took. Each is judged by its best lap, which page faults and other programs disturb least.
  void record(Time lap);

 private:
  int laps_left_;
  Time best_[2] = {Time::max(), Time::max()};
};

/// Decides when workers use a matrix unit, such as SME's, and how many of them. The others go on with their vector
/// kernels, and all take their outputs from one queue. No choice here changes a bit.
class MatrixUnit {
 public:
  struct Shape {
    const MatmulKernel* kernel = nullptr;  ///< Null if the unit has none for this product.
    size_t outputs = 0;
    size_t inputs = 0;
    size_t tokens = 0;

    friend auto operator<=>(const Shape&, const Shape&) = default;
  };

  explicit MatrixUnit(int threads) : seats_((threads + kCoresPerUnit - 1) / kCoresPerUnit) {}

  /// The workers below this number are the ones that use it.
  int seats() const { return seats_; }

  /// Calls `compute(uses_matrix_unit)`. Prefill of whole rows always does. Whether it gains in decode, or with a scale
  /// for each group, depends on the device, so there the two ways race.
  template <class Compute>
  void run(const Shape& shape, const Compute& compute) {
    Race* race = race_for(shape);
    if (race == nullptr) return compute(shape.kernel != nullptr);
    if (race->is_decided()) return compute(race->runner() == 1);
    const auto start = std::chrono::steady_clock::now();
    compute(race->runner() == 1);
    race->record((std::chrono::steady_clock::now() - start) / shape.tokens);
  }

 private:
  /// A cluster of about this many cores shares one, and one core is enough to keep it busy.
  static constexpr int kCoresPerUnit = 4;

  Race* race_for(Shape shape);

  int seats_;
  std::map<Shape, Race> races_;
};

}  // namespace lowbit
