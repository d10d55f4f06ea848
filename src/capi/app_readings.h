#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

#include "engine/pacing/readings.h"

namespace lowbit::capi {

inline constexpr double kDefaultHeadroomLimit = 0.9;

/// The latest of what an app has said of its device. Thread-safe.
class AppReadings {
 public:
  /// `kind` is one of LOWBIT_READING_*.
  void report(int32_t kind, double value);
  /// Its headroom is the worse of the app's figure and that of its thermal status; a cool one if it gave neither.
  Readings latest() const;

 private:
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  std::atomic<double> celsius_ = kUnknown;
  std::atomic<double> watts_ = kUnknown;
  std::atomic<double> headroom_ = kUnknown;
  std::atomic<int> thermal_status_ = 0;
};

}  // namespace lowbit::capi
