#pragma once

#include <functional>
#include <optional>

namespace lowbit {

/// What a device says of itself now. What it does not know is left empty.
struct Readings {
  std::optional<double> celsius{};
  std::optional<double> watts{};
  /// As Android's getThermalHeadroom gives it: 1 is where severe throttling starts. An app that has only the levels of
  /// thermal status gives a figure for each.
  std::optional<double> headroom{};
};

/// Called on the generating thread, about four times a second, and once when the Pacer is made.
using ReadSensors = std::function<Readings()>;

/// The time in seconds from any fixed moment, and a way to let it pass. Tests bring their own.
struct PacingClock {
  static PacingClock real();

  std::function<double()> now;
  std::function<void(double seconds)> sleep;
};

}  // namespace lowbit
