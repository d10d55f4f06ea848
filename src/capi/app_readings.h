#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

#include "engine/pacing/readings.h"

namespace lowbit::capi {

inline constexpr double kDefaultHeadroomLimit = 0.9;

/// The latest temperature, power and thermal readings that the host app has reported. Thread-safe.
class AppReadings {
 public:
  /// `kind` is one of LOWBIT_READING_*.
  void report(int32_t kind, double value);
  /// The headroom is the worse of the reported one and that of the thermal status, which is NONE until reported.
  Readings latest() const;

 private:
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  std::atomic<double> celsius_ = kUnknown;
  std::atomic<double> watts_ = kUnknown;
  std::atomic<double> headroom_ = kUnknown;
  std::atomic<int> thermal_status_ = 0;
};

}  // namespace lowbit::capi
