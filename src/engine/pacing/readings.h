#pragma once

#include <functional>
#include <optional>

namespace lowbit {

/// A device's current sensor readings. Unavailable ones are empty.
struct Readings {
  std::optional<double> celsius{};
  std::optional<double> watts{};
  /// As Android's getThermalHeadroom gives it: 1 is where severe throttling starts. An app that has only the levels of
  /// thermal status gives a figure for each.
  std::optional<double> headroom{};
};

/// Called on the generating thread, about four times a second, and once when the Pacer is made.
using ReadSensors = std::function<Readings()>;

/// A monotonic clock in seconds, and a sleep function. Tests replace both.
struct PacingClock {
  static PacingClock real();

  std::function<double()> now;
  std::function<void(double seconds)> sleep;
};

}  // namespace lowbit
