#pragma once

#include <functional>
#include <optional>
#include <string>

namespace lowbit::os {

struct Sensor {
  /// What it measures, as in "the processor"; or why there is none.
  std::string description;
  /// Null if there is no such sensor. A single reading may fail too.
  std::function<std::optional<double>()> read{};

  bool exists() const { return read != nullptr; }
  std::optional<double> operator()() const { return exists() ? read() : std::nullopt; }
};

/// Degrees Celsius.
Sensor thermometer();
/// Watts. An energy counter gives the mean since the last reading.
Sensor power_meter();
/// The system's own verdict on its heat, scaled as Android's thermal headroom is: severe throttling starts at 1.
Sensor thermal_state();

}  // namespace lowbit::os
